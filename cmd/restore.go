package cmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"hpcagent/proto/backup"
	"hpcagent/provision"
)

func restoreCommand(settings settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Rebuild a lost head from a backup",
		Long: "For machines that you already have, run it on a blank one with the lost head's address. For a cloud, run it where 'up' was.\n" +
			"The nodes come back by themselves. A backup has no homes, so bring those back from your own copies.",
		Args: cobra.ExactArgs(1),
	}
	keyFile := command.Flags().StringP("identity", "i", "", "the private SSH key of an admin; without it, a passphrase opens the backup")
	yes := command.Flags().BoolP("yes", "y", false, "do not ask before making machines")
	deleteData := command.Flags().Bool("delete-data", false, "make anew, empty, the managed shares and the storage node's disk that are lost too")
	command.RunE = func(command *cobra.Command, args []string) error {
		from, err := openBackup(command, args[0], *keyFile)
		if err != nil {
			return err
		}
		source, err := provision.NewSource(args[0], from.File)
		if err != nil {
			return err
		}
		sayTo(command)(fmt.Sprintf("this is cluster %s as it was at %s. %s", source.File.Name, from.Time.Format("2006-01-02 15:04 MST"), backup.LeavesOut))
		if !source.File.Provisioned() {
			return restoreHere(command, source, from)
		}
		workspace, err := settings.workspace()
		if err != nil {
			return err
		}
		cluster, err := workspace.Choose(source.File.Name)
		if err != nil {
			return fmt.Errorf("run this on a machine that knows the cluster: %w", err)
		}
		defer cluster.Close()
		cluster.DeletesShares = *deleteData
		return changeCluster(command, cluster, *yes, func(approve func(provision.Plan) error, progress provision.Progress) (string, error) {
			return cluster.Restore(command.Context(), from, approve, progress)
		})
	}
	return command
}

func openBackup(command *cobra.Command, path, keyFile string) (*backup.Backup, error) {
	sealed, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer sealed.Close()
	var key []byte
	if keyFile != "" {
		if key, err = os.ReadFile(keyFile); err != nil {
			return nil, err
		}
	}
	passphrase := os.Getenv(passphraseVariable)
	if _, locked := ssh.ParsePrivateKey(key); passphrase == "" && locked != nil {
		if passphrase = askPassphrase(command, "Passphrase"); passphrase == "" {
			return nil, fmt.Errorf("give an admin's private key with -i, or a passphrase in %s", passphraseVariable)
		}
	}
	from, err := backup.Open(sealed, passphrase, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return from, nil
}
