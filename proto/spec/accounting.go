package spec

import (
	"cmp"
	"fmt"
	"math"

	"hpcagent/proto/hpcv1"
)

// AccountingDatabase is Slurm's usual name for it.
const AccountingDatabase = "slurm_acct_db"

// Accounting is written as true or false, or as the settings of an existing database.
type Accounting struct {
	On       bool   `json:"-"`
	External bool   `json:"-"`
	Host     string `json:"host" jsonschema:"required" help:"A MariaDB or MySQL server. The password comes from HPCAGENT_DATABASE_PASSWORD."`
	Port     int    `json:"port" jsonschema:"minimum=1,maximum=65535" help:"Default: 3306."`
	Database string `json:"database" help:"Default: slurm_acct_db."`
	User     string `json:"user" help:"Default: slurm."`
}

var databaseWord = lazily(`^\w{1,64}$`)

func (a *Accounting) useSettings() { a.On, a.External = true, true }

func (a *Accounting) useWord(word string) error {
	var known bool
	if a.On, known = truthWords[word]; !known {
		return fmt.Errorf("expected true, false or {host: ...} of an existing database, not %+q", shorten(word))
	}
	return nil
}

func (c *Cluster) checkAccounting(r *report) {
	accounting := c.Accounting
	if !accounting.External {
		return
	}
	checkPattern(r, "accounting.host", accounting.Host, serverPattern(), "a host name or IPv4 address")
	checkPattern(r, "accounting.database", accounting.Database, databaseWord(), "letters, digits and _")
	checkPattern(r, "accounting.user", accounting.User, featurePattern(), "letters, digits and _.-")
	if accounting.Port < 1 || accounting.Port > math.MaxUint16 {
		r.add("accounting.port", "is %d; it must be from 1 to %d", accounting.Port, math.MaxUint16)
	}
}

// Proto is for the head.
func (a Accounting) Proto(password string) *hpcv1.Accounting {
	return &hpcv1.Accounting{Host: a.Host, Port: uint32(a.Port), Database: cmp.Or(a.Database, AccountingDatabase), User: a.User, Password: password}
}
