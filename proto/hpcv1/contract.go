// Package hpcv1 is the gRPC API and the stored formats. The sources of its generated files are in ../hpc/v1.
package hpcv1

import "time"

// Protocol changes when a head and an agent could no longer understand each other.
const Protocol = 1

// The agent's steps that put Credentials into effect. The second needs the first.
const (
	SSHStep    = "ssh"
	LoginsStep = "logins"
)

// UpgradeStep has a remark if the machine has gone back to its earlier binary.
const UpgradeStep = "upgrade"

// ScriptsStep runs the admin's scripts. While one runs, the step has a detail.
const ScriptsStep = "scripts"

// HeadBinaries holds builds of hpcagent, each named by its SHA-256, for the head daemon to serve.
const HeadBinaries = HeadState + "/binaries"

// AutoscalerEnvironment has the cloud's credentials, for root alone.
const AutoscalerEnvironment = HeadState + "/autoscaler.json"

// HeadState is the head daemon's folder, which is on the data disk if there is one.
const HeadState = "/var/lib/hpcagent/head"

// Where the head listens.
const (
	// NodePort serves NodeService, on the head's address in the cluster's network.
	NodePort = 7443
	// PeerPort is for other heads, on the same address.
	PeerPort = 7444
	// BinaryPort serves hpcagent over HTTP as /SHA256, on the same address.
	BinaryPort = 7480
	// AdminSocket serves AdminService, and NodeService to the head's own agent.
	AdminSocket = "/run/hpcagent-headd/admin.sock"
)

// Window is how much either end of a node's connection may have in flight. Unless it is fixed, gRPC measures the link with a ping
// after each message, which triples the packets.
const Window = 128 << 10

// How each end notices that the other has gone without a word.
const (
	// Heartbeat is the longest that the head stays silent on a Sync stream.
	Heartbeat = time.Minute
	// KeepaliveInterval is how long an agent lets a connection be silent before it pings.
	KeepaliveInterval = 30 * time.Second
	// KeepaliveTimeout is how long either end waits for the answer to a ping.
	KeepaliveTimeout = 15 * time.Second
)
