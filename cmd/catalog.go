package cmd

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"hpcagent/headd/credentials"
	"hpcagent/provision"
	"hpcagent/provision/catalog"
	"hpcagent/provision/terraform"
)

// catalogCommand is what provision/modules/hpc/cluster calls. Its data sources send a query on stdin, and its provisioners use the environment.
func catalogCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "catalog STEP",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			query := struct{ Order string }{os.Getenv("HPCAGENT_ORDER")}
			if args[0] == "layout" || args[0] == "user-data" {
				if err := json.NewDecoder(command.InOrStdin()).Decode(&query); err != nil {
					return err
				}
			}
			order, err := catalog.ParseOrder(query.Order, os.Getenv)
			if err != nil {
				return err
			}
			getenv := order.Environment(os.Getenv)
			_, err = credentials.LoginFrom(getenv, credentials.OwnLogin)
			if errors.Is(err, credentials.ErrNoLogin) {
				err = errors.New("set the input vault_token_file, or vault_role_id and vault_secret_id_file; " +
					"or VAULT_TOKEN, or VAULT_ROLE_ID and VAULT_SECRET_ID, in the runner's environment")
			}
			if err := errors.Join(order.Missing(), err); err != nil {
				return err
			}
			source, err := order.Source()
			if err != nil {
				return err
			}
			runner, err := withKeyrings(provision.Workspace{}, getenv).OpenRunner(command.Context(), order.ID(), source)
			if err != nil {
				return err
			}
			defer runner.Close()
			if args[0] == "layout" {
				return printLayout(command, order, source, runner.Layout(command.Context()))
			}
			return runCatalogStep(command, runner, args[0], os.Getenv("HPCAGENT_ARGUMENT"))
		},
	}
}

func printLayout(command *cobra.Command, order *catalog.Order, source provision.Source, layout provision.Layout) error {
	resolved, orderErr := json.Marshal(order)
	inputs, inputsErr := json.Marshal(layout.Inputs)
	vault := source.File.Vault
	result := map[string]string{
		"order": string(resolved), "inputs": string(inputs), "credentials_ref": layout.CredentialsRef, "objection": "",
		"file_hash": fmt.Sprintf("%x", sha256.Sum256(source.Text)),
		"place":     fmt.Sprintf("%s, %s, %s; %s, %s", order.DeploymentID, order.CloudAccount, order.RequesterID, layout.CredentialsRef, vault.ManagementPath),
	}
	if layout.Objection != nil {
		result["objection"] = catalog.InInputs(layout.Objection.Error())
	}
	return errors.Join(orderErr, inputsErr, json.NewEncoder(command.OutOrStdout()).Encode(result))
}

func runCatalogStep(command *cobra.Command, runner *provision.Runner, step, argument string) error {
	ctx, out := command.Context(), command.OutOrStdout()
	switch step {
	case "prepare":
		return runner.Prepare(ctx, argument)
	case "user-data":
		scripts, err := runner.UserData(ctx)
		return errors.Join(err, json.NewEncoder(out).Encode(scripts))
	case "form":
		var outputs terraform.Outputs
		if err := json.Unmarshal([]byte(argument), &outputs); err != nil {
			return err
		}
		proof, err := runner.Form(ctx, outputs, newProgress(out))
		fmt.Fprint(out, printable(proof))
		return err
	case "rotate":
		return runner.Rotate(ctx, argument)
	case "vacate":
		return runner.Vacate(ctx, argument, newProgress(out))
	case "end":
		return runner.End(ctx)
	case "forget":
		return runner.Forget(ctx)
	default:
		return fmt.Errorf("this hpcagent has no step %q; use the module's version", step)
	}
}
