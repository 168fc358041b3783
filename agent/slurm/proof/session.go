package proof

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
)

// session is the first user's scratch folder, with the compiled program in it.
type session struct {
	user, home, folder, source string
	credential                 syscall.Credential
	sharedHome, pmix           bool
}

func openSession(ctx context.Context, status *hpcv1.Status, source string) (*session, error) {
	accounts, err := host.Host{}.Accounts()
	if err != nil {
		return nil, err
	}
	account, ok := accounts.Users[status.GetFirstUser()]
	if !ok {
		return nil, fmt.Errorf("there is no user %s on the head", status.GetFirstUser())
	}
	s := &session{
		user: account.Name, home: account.Home, folder: "/tmp", source: source, sharedHome: status.GetHome() != hpcv1.HomeKind_HOME_KIND_LOCAL,
		credential: syscall.Credential{Uid: uint32(account.Uid), Gid: uint32(account.Gid)},
	}
	if s.sharedHome {
		s.folder = s.home
	}
	plugins, err := host.Output(s.command(ctx, "sh", "-c", "srun --mpi=list 2>&1"))
	if err != nil {
		return nil, err
	}
	s.pmix = strings.Contains(plugins, "pmix")
	folder, err := host.Output(s.command(ctx, "mktemp", "--directory", s.folder+"/.hpcagent-verify.XXXXXXXX"))
	if err != nil {
		return nil, err
	}
	s.folder = strings.TrimSpace(folder)
	return s, nil
}

// compile leaves the program for the job's pool. For another architecture than the head's, one of the pool's nodes builds it.
func (s *session) compile(ctx context.Context, job job) error {
	const onNode = `file=$(mktemp) && mpicc -x c -o "$file" - && base64 "$file"; rm -f "$file"`
	compile := s.command(ctx, "mpicc", "-x", "c", "-o", s.program(job), "-")
	if job.foreign {
		compile = s.command(ctx, "bash", "-c", `set -e -o pipefail; "$@" | base64 -d >"$0"; chmod +x "$0"; test -s "$0"`, s.program(job),
			"srun", "--quiet", "--mpi=none", "--chdir=/tmp", "--partition="+job.pool, "--time=1", "--immediate="+strconv.Itoa(queueSeconds), "sh", "-c", onNode)
	} else if _, err := os.Lstat(s.program(job)); err == nil {
		return nil
	}
	compile.Stdin = strings.NewReader(s.source)
	if _, err := host.Output(compile); err != nil {
		return fmt.Errorf("compile the MPI program: %w", err)
	}
	return nil
}

func (s *session) program(job job) string {
	if job.foreign {
		return s.folder + "/program-" + job.pool
	}
	return s.folder + "/program"
}

// close works as the user, like all else here: root has no business following paths in a user's folder.
func (s *session) close(ctx context.Context) { _ = s.command(ctx, "rm", "-rf", "--", s.folder).Run() }

// command goes through env, so that the program is looked up on the user's path and not on root's.
func (s *session) command(ctx context.Context, args ...string) *exec.Cmd {
	command := host.Command(ctx, "/usr/bin/env", args...)
	command.Dir = s.folder
	command.Env = []string{"PATH=" + searchPath, "HOME=" + s.home, "USER=" + s.user, "LOGNAME=" + s.user, "LC_ALL=C"}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &s.credential}
	return command
}

func (s *session) launch(ctx context.Context, job job) (string, error) {
	if err := s.compile(ctx, job); err != nil {
		return "", err
	}
	options := []string{
		"--job-name=hpcagent-verify", "--partition=" + job.pool, "--quiet",
		"--nodes=" + strconv.Itoa(len(job.nodes)), "--ntasks-per-node=" + strconv.Itoa(job.ranksPerNode),
		"--immediate=" + strconv.Itoa(queueSeconds), "--time=" + strconv.Itoa(job.minutes),
	}
	if job.byName {
		options = append(options, "--nodelist="+strings.Join(job.nodes, ","))
	}
	command := s.command(ctx, s.launchCommand(s.program(job), options)...)
	if !s.sharedHome {
		command.Dir = os.TempDir()
	}
	// Ranks that spin would starve each other where machines share cores, as local VMs do.
	command.Env = append(command.Env, "OMPI_MCA_mpi_yield_when_idle=1")
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil && complaints.Len() > 0 {
		// Once one rank has failed, Slurm kills the others and lists each.
		err = errors.New(host.FirstLines(complaints.String()))
	}
	return string(output), err
}

func (s *session) launchCommand(program string, options []string) []string {
	// Without a shared home, the program is copied to a place on each node that no one could have prepared.
	const copyAndRun = `sbcast "$1" "$2" && "$3" "$2"; result=$?; srun --mpi=none rm -f "$2"; exit $result`
	launcher := "mpirun"
	if s.pmix {
		launcher = "srun"
	}
	switch allocate := append([]string{"salloc"}, options...); {
	case !s.sharedHome:
		return append(allocate, "sh", "-c", copyAndRun, "sh", program, s.folder+".run", launcher)
	case !s.pmix:
		return append(allocate, launcher, program)
	default:
		return append(append([]string{launcher}, options...), program)
	}
}

func (s *session) conclusion(job job) string {
	text := fmt.Sprintf("Verified: %s ran %d MPI ranks on %d of %d nodes of pool %s through Slurm",
		s.user, job.ranks(), len(job.nodes), len(job.nodes)+job.busy, job.pool)
	if job.elastic {
		text = fmt.Sprintf("Verified: %s ran %d MPI ranks on %d nodes that Slurm started in pool %s", s.user, job.ranks(), len(job.nodes), job.pool)
	}
	var skipped []string
	if job.busy > 0 {
		skipped = append(skipped, "the nodes that are in use or drained")
	}
	if s.sharedHome {
		text += ", from the shared home"
	} else {
		skipped = append(skipped, "the shared home (storage.home is none)")
	}
	if len(job.nodes) == 1 && job.busy == 0 {
		skipped = append(skipped, "traffic between nodes (the pool has one)")
	}
	if len(skipped) > 0 {
		text += ". Skipped: " + strings.Join(skipped, " and ")
	}
	return text + "."
}
