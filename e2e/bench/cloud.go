package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"hpcagent/e2e/lab"
)

// admin runs scripts on the bridge of a lab, in a home of their own.
type admin struct {
	hosts        *lab.Lab
	home, binary string
}

func withAdmin(ctx context.Context, binary string, use func(admin) error) (err error) {
	var a admin
	if a.binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	if a.home, err = os.MkdirTemp("", "hpcagent-bench-"); err != nil {
		return err
	}
	if a.hosts, err = lab.New(ctx); err != nil {
		return err
	}
	return errors.Join(use(a), a.hosts.Close(), os.RemoveAll(a.home))
}

func (a admin) command(ctx context.Context, script string) *exec.Cmd {
	command := a.hosts.Command(ctx, "bash", "-ec", script)
	command.Dir = a.home
	command.Env = []string{
		"HOME=" + a.home, "PATH=" + filepath.Dir(a.binary) + ":" + os.Getenv("PATH"), "CHECKPOINT_DISABLE=1",
		"VAULT_ADDR=http://192.168.100.1:8200", "VAULT_TOKEN=root", "HPCAGENT_HEAD_VAULT_TOKEN=root",
	}
	return command
}

func timed(do func() (string, error)) (seconds float64, err error) {
	began := time.Now()
	_, err = do()
	return time.Since(began).Seconds(), err
}

func (a admin) time(ctx context.Context, script string) (float64, error) {
	return timed(func() (string, error) { return lab.Output(a.command(ctx, script)) })
}

func (a admin) writeFile(module, provider, settings string) error {
	module, err := filepath.Abs("e2e/testdata/" + module)
	return errors.Join(err, os.WriteFile(filepath.Join(a.home, "cluster.yaml"),
		fmt.Appendf(nil, "version: 1\nprovider: {type: terraform, module: %q, %s}\n%s", module, provider, settings), 0o600))
}

// untilMachinesExist runs 'up' to the point where only their booting is left.
func (a admin) untilMachinesExist(ctx context.Context) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	command := a.command(ctx, "exec hpcagent up -f cluster.yaml --yes 2>&1")
	output, err := command.StdoutPipe()
	if err = errors.Join(err, command.Start()); err != nil {
		return "", err
	}
	defer func() { cancel(); _ = command.Wait() }()
	lines, last := bufio.NewScanner(output), ""
	for ; lines.Scan(); last = lines.Text() {
		if strings.Contains(lines.Text(), "Booting the machines") {
			return "", nil
		}
	}
	return "", errors.New(last)
}

// terraformOverhead compares with Terraform's own init, plan and apply of the root that 'up' has written.
func terraformOverhead(nodes int) func(ctx context.Context, name, binary string) error {
	const rounds = 5
	return func(ctx context.Context, name, binary string) error {
		return withAdmin(ctx, binary, func(a admin) error {
			err := a.writeFile("no-cloud", "", fmt.Sprintf("network: {cidr: 10.0.0.0/16, allowed_ips: [127.0.0.1]}\npools: [{count: %d}]", nodes))
			var ours, bare [rounds]float64
			for round := 0; round < rounds && err == nil; round++ {
				if ours[round], err = timed(func() (string, error) { return a.untilMachinesExist(ctx) }); err != nil {
					break
				}
				const stack = "cd .local/state/hpcagent/hpc/terraform; "
				_, clearErr := a.time(ctx, stack+"rm -rf .terraform terraform.tfstate*")
				bare[round], err = a.time(ctx, stack+"terraform init; terraform plan -parallelism=32 -out=plan; terraform apply -parallelism=32 plan")
				err = errors.Join(err, clearErr, os.RemoveAll(filepath.Join(a.home, ".local")))
			}
			if err == nil {
				report(name, median(ours[:]), median(bare[:]))
			}
			return err
		})
	}
}

// rotation compares with writing to Vault and running chpasswd, which proves nothing and can lock the user out.
func rotation(ctx context.Context, name, binary string) error {
	const rounds = 9
	return withAdmin(ctx, binary, func(a admin) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		vault := a.command(ctx, "exec vault server -dev -dev-listen-address=192.168.100.1:8200 -dev-root-token-id=root")
		if err := vault.Start(); err != nil {
			return err
		}
		defer func() { cancel(); _ = vault.Wait() }()
		cloud, err := a.hosts.Cloud(ctx, lab.Container, lab.Debian13)
		if err != nil {
			return err
		}
		err = a.writeFile("lab-cloud", fmt.Sprintf("settings: {api: %q}", cloud.URL),
			"network: {allowed_ips: [192.168.100.1]}\npools: [{cpus: 1}]\nstorage: {home: none}\nvault: {address: 'http://192.168.100.1:8200', on_head: true}")
		if _, upErr := a.time(ctx, "for try in {1..50}; do vault kv metadata delete secret/none && break; sleep 0.2; done; hpcagent up -f cluster.yaml --yes"); errors.Join(err, upErr) != nil {
			return errors.Join(err, upErr)
		}
		const put, set = `curl -fs -H "X-Vault-Token: root" -d '{"data": {"a": "b"}}' http://192.168.100.1:8200/v1/secret/data/bare`, "echo nobody:$RANDOM | chpasswd"
		onHead := func(script string) (float64, error) {
			return timed(func() (string, error) { return cloud.Machine("192.168.100.50").Run(ctx, script) })
		}
		var times [4][rounds]float64
		var errs [4]error
		for round := 0; round < rounds && errors.Join(errs[:]...) == nil; round++ {
			times[0][round], errs[0] = a.time(ctx, "hpcagent rotate password")
			times[1][round], errs[1] = a.time(ctx, put+"; ssh -F .local/state/hpcagent/hpc/ssh_config hpcadmin@head \"sudo sh -c '"+set+"'\"")
			times[2][round], errs[2] = onHead("hpcagent rotate password")
			times[3][round], errs[3] = onHead(put + "; " + set)
		}
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		report(name+"-from-admin", median(times[0][:]), median(times[1][:]))
		report(name+"-on-head", median(times[2][:]), median(times[3][:]))
		return nil
	})
}
