// Package proof shows that a cluster works, by running an MPI job through Slurm as an ordinary user.
package proof

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"hpcagent/agent/host"
	"hpcagent/proto/hpcv1"
)

//go:embed allreduce.c.txt
var source string

const (
	searchPath = "/usr/local/bin:/usr/bin:/bin:/usr/lib64/openmpi/bin"
	// How long the job waits for nodes that other jobs hold, and may then run.
	queueSeconds = 120
	runMinutes   = 5
)

// job is the proof for one pool.
type job struct {
	pool         string
	nodes        []string
	ranksPerNode int
	// How many of the pool's nodes are left out, as they have other work or are drained.
	busy int
	// Set if the pool may have other nodes, so that Slurm must be told which.
	byName bool
}

func (j job) ranks() int { return len(j.nodes) * j.ranksPerNode }

// Run is for root on the head. It runs one job in each pool, on every CPU, and writes their output and what that proves.
// With idleOnly it leaves out the nodes that are in use, and says so.
func Run(ctx context.Context, status *hpcv1.Status, idleOnly bool, out io.Writer) error {
	jobs := planJobs(status)
	if len(jobs) == 0 {
		return errors.New("no node has joined, so there is nothing to run a job on; see 'hpcagent token --help'")
	}
	session, err := openSession(ctx, status)
	if err != nil {
		return err
	}
	defer session.close(context.WithoutCancel(ctx))
	for _, job := range jobs {
		prove := session.prove
		if idleOnly {
			prove = session.proveOnIdle
		}
		report, err := prove(ctx, job)
		if err == nil {
			_, err = fmt.Fprintln(out, report)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) prove(ctx context.Context, job job) (string, error) {
	output, err := s.launch(ctx, job)
	if err != nil {
		return "", fmt.Errorf("the MPI job in pool %s failed: %w", job.pool, err)
	}
	lines, err := job.check(output)
	if err != nil {
		return "", fmt.Errorf("the MPI job in pool %s went wrong: %w", job.pool, err)
	}
	return excerpt(lines) + s.conclusion(job), nil
}

func planJobs(status *hpcv1.Status) []job {
	var jobs []job
	for _, member := range status.GetMembers() {
		if member.GetPool() == "" {
			continue
		}
		if len(jobs) == 0 || jobs[len(jobs)-1].pool != member.GetPool() {
			jobs = append(jobs, job{pool: member.GetPool(), ranksPerNode: int(member.GetDeclared().GetCpus())})
		}
		last := &jobs[len(jobs)-1]
		last.nodes = append(last.nodes, member.GetHost().GetName())
	}
	return jobs
}

// session is the first user's scratch folder, with the compiled program in it.
type session struct {
	user, home, folder string
	credential         syscall.Credential
	sharedHome, pmix   bool
}

func openSession(ctx context.Context, status *hpcv1.Status) (*session, error) {
	accounts, err := host.Host{}.Accounts()
	if err != nil {
		return nil, err
	}
	account, ok := accounts.Users[status.GetFirstUser()]
	if !ok {
		return nil, fmt.Errorf("there is no user %s on the head", status.GetFirstUser())
	}
	s := &session{
		user: account.Name, home: account.Home, folder: "/tmp", sharedHome: status.GetHome() != hpcv1.HomeKind_HOME_KIND_LOCAL,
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
	compile := s.command(ctx, "mpicc", "-x", "c", "-o", s.program(), "-")
	compile.Stdin = strings.NewReader(source)
	if _, err := host.Output(compile); err != nil {
		s.close(context.WithoutCancel(ctx))
		return nil, fmt.Errorf("compile the MPI program: %w", err)
	}
	return s, nil
}

func (s *session) program() string { return s.folder + "/allreduce" }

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
	options := []string{
		"--job-name=hpcagent-verify", "--partition=" + job.pool, "--quiet",
		"--nodes=" + strconv.Itoa(len(job.nodes)), "--ntasks-per-node=" + strconv.Itoa(job.ranksPerNode),
		"--immediate=" + strconv.Itoa(queueSeconds), "--time=" + strconv.Itoa(runMinutes),
	}
	if job.byName {
		options = append(options, "--nodelist="+strings.Join(job.nodes, ","))
	}
	command := s.command(ctx, s.launchCommand(options)...)
	if !s.sharedHome {
		command.Dir = os.TempDir()
	}
	return host.Output(command)
}

func (s *session) launchCommand(options []string) []string {
	// Without a shared home, the program is copied to a place on each node that no one could have prepared.
	const copyAndRun = `sbcast "$1" "$2" && "$3" "$2"; result=$?; srun --mpi=none rm -f "$2"; exit $result`
	launcher := "mpirun"
	if s.pmix {
		launcher = "srun"
	}
	switch allocate := append([]string{"salloc"}, options...); {
	case !s.sharedHome:
		return append(allocate, "sh", "-c", copyAndRun, "sh", s.program(), s.folder+".run", launcher)
	case !s.pmix:
		return append(allocate, launcher, s.program())
	default:
		return append(append([]string{launcher}, options...), s.program())
	}
}

func (s *session) conclusion(job job) string {
	text := fmt.Sprintf("Verified: %s ran %d MPI ranks on %d of %d nodes of pool %s through Slurm",
		s.user, job.ranks(), len(job.nodes), len(job.nodes)+job.busy, job.pool)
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
