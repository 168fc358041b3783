package spec

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Storage lists the filesystems.
type Storage struct {
	Home    Home           `json:"home" help:"nfs (from the head, default), none, or an external NFS server and path."`
	DataGB  *int           `json:"data_gb" jsonschema:"minimum=1" help:"The size of the volume that outlives the head, with the homes, the shares and the head's state. It can grow. Default: 100."`
	QuotaGB *int           `json:"quota_gb" jsonschema:"minimum=0" help:"What each user may store on the disk with the homes. Default: no limit."`
	Shares  []Share        `json:"shares" help:"Further folders that the head exports to all nodes."`
	Managed []ManagedShare `json:"managed" help:"Filesystems that the cloud makes and serves."`
	Mounts  []Mount        `json:"mounts" help:"Filesystems from other servers."`
	Disks   []Disk         `json:"disks" help:"The machines' own further disks, each formatted only if it is blank."`
	Scratch string         `json:"scratch" help:"A folder on each node's own disk, in which each job gets one that is deleted when it ends."`
}

// HomeSource says who serves /home.
type HomeSource string

// The sources of /home.
const (
	HomeFromHead HomeSource = "nfs"
	HomeNone     HomeSource = "none"
	HomeExternal HomeSource = "external"
	HomeManaged  HomeSource = "managed"
)

// Home is written either as a word or as a server and a path.
type Home struct {
	Source HomeSource `json:"-"`
	Server string     `json:"server" jsonschema:"required" help:"The NFS server's name or IPv4 address."`
	Path   string     `json:"path" jsonschema:"required" help:"The folder on it that holds the homes."`
}

func (h *Home) useSettings() { h.Source = HomeExternal }

func (h *Home) useWord(word string) error {
	if h.Source = HomeSource(word); h.Source != HomeFromHead && h.Source != HomeNone {
		return fmt.Errorf("expected nfs, none or {server: ..., path: ...}, not %+q", shorten(word))
	}
	return nil
}

// Share is a folder of the head's, at the same path everywhere.
type Share struct {
	Path     string `json:"path" jsonschema:"required" help:"Such as /apps."`
	Group    string `json:"group" help:"The group that may write there. Default: only root on the head."`
	ReadOnly bool   `json:"read_only" help:"Whether nodes can only read it. Default: false."`
}

// Mount is a filesystem as mount(8) takes it.
type Mount struct {
	Path    string `json:"path" jsonschema:"required" help:"Where it appears."`
	Type    string `json:"type" jsonschema:"required" help:"Such as nfs, lustre or ceph."`
	Source  string `json:"source" jsonschema:"required" help:"Such as server:/export."`
	Options string `json:"options" help:"With commas between them. They follow nosuid,nodev."`
	Only    Only   `json:"only" help:"Where it is mounted. Default: on all machines."`
}

// Disk is a block device with ext4 on it.
type Disk struct {
	Path   string `json:"path" jsonschema:"required" help:"Where it appears."`
	Device string `json:"device" jsonschema:"required" help:"A path under /dev. It may hold a *, and must match one device."`
	Only   Only   `json:"only" help:"Which machines have it. Default: all."`
}

var (
	systemFolder = lazily(`^/(home|tmp|usr|usr/local|var|var/(lib|log|tmp)|srv|home\.local)?$|` +
		`^/(bin|boot|dev|etc|lib\w*|proc|root|run|sbin|sys|srv/hpcagent|usr/(bin|sbin|lib\w*|local/bin)|var/(run|spool|lib/hpc\w+))(/|$)`)
	typePattern    = lazily(`^[a-z0-9][\w.-]*$`)
	sourcePattern  = lazily(`^[^-\s[:cntrl:]][^[:cntrl:]]*$`)
	optionsPattern = lazily(`^[!-~]+$`)
	secretOption   = lazily(`(^|,)(pass(word|wd)?2?|secret)=`)
	devicePattern  = lazily(`^/dev/[\w./:*+-]+$`)
)

const expectPath = "an absolute path of letters, digits and _./@+-"

func (c *Cluster) checkStorage(r *report) {
	storage := &c.Storage
	checkPositive(r, "storage.data_gb", storage.DataGB)
	c.checkQuota(r, "storage.quota_gb", storage.QuotaGB)
	if home := &storage.Home; home.Source == HomeExternal {
		checkPattern(r, "storage.home.server", home.Server, serverPattern(), "a host name or IPv4 address")
		checkPattern(r, "storage.home.path", home.Path, pathPattern(), expectPath)
		home.Path = path.Clean(home.Path)
	}
	if storage.Scratch != "" {
		checkFolder(r, "storage.scratch", &storage.Scratch)
	}
	if !withinLimit(r, "storage", len(storage.Shares)+len(storage.Mounts)+len(storage.Disks), MaxPools) || r.faulty["pools"] {
		return
	}
	places := mountPlaces{c, r, map[[2]string]string{}}
	for i := range storage.Shares {
		share, field := &storage.Shares[i], fmt.Sprintf("storage.shares[%d]", i)
		// On the server, a disk or a mount at the same path is what is shared.
		clients := []Role{RoleHead, RoleCompute, RoleLogin, RoleControlPlane}
		places.take(field, &share.Path, Only{Roles: slices.DeleteFunc(clients, func(role Role) bool { return role == c.FileServer() })})
		if strings.HasPrefix(share.Path, "/home/") {
			r.add(field+".path", "is among the homes; choose a path of its own")
		}
		if share.Group != "" && !slices.ContainsFunc(c.Groups, func(group Group) bool { return group.Name == share.Group }) {
			reportUnknownGroup(r, field+".group", share.Group)
		}
	}
	c.checkManaged(r, places)
	for i := range storage.Mounts {
		mount, field := &storage.Mounts[i], fmt.Sprintf("storage.mounts[%d]", i)
		places.take(field, &mount.Path, mount.Only)
		checkMount(r, field, mount)
	}
	for i := range storage.Disks {
		disk, field := &storage.Disks[i], fmt.Sprintf("storage.disks[%d]", i)
		places.take(field, &disk.Path, disk.Only)
		checkPattern(r, field+".device", disk.Device, devicePattern(), "a path under /dev")
	}
}

func checkMount(r *report, field string, mount *Mount) {
	mount.Type = strings.ToLower(mount.Type)
	checkPattern(r, field+".type", mount.Type, typePattern(), "a filesystem's type, such as nfs")
	checkPattern(r, field+".source", mount.Source, sourcePattern(), "what to mount, such as server:/export")
	if mount.Options = strings.ReplaceAll(mount.Options, ", ", ","); secretOption().MatchString(mount.Options) {
		r.add(field+".options", "must not hold a password, as every user could read it; name a file that has it")
	} else if mount.Options != "" {
		checkPattern(r, field+".options", mount.Options, optionsPattern(), "options with commas between them")
	}
}

func checkFolder(r *report, field string, folder *string) {
	checkPattern(r, field, *folder, pathPattern(), expectPath)
	if *folder = path.Clean(*folder); systemFolder().MatchString(*folder) {
		r.add(field, "%s is the system's; choose a folder of its own", *folder)
	}
}

// mountPlaces finds two things that are to appear at one path of one machine.
type mountPlaces struct {
	cluster *Cluster
	report  *report
	// By pool and path.
	fields map[[2]string]string
}

func (p mountPlaces) take(field string, folder *string, only Only) {
	checkFolder(p.report, field+".path", folder)
	p.cluster.checkOnly(p.report, field+".only", only)
	for _, pool := range append([]Pool{*p.cluster.PoolOf(HeadName)}, p.cluster.Pools...) {
		if place := [2]string{pool.Name, *folder}; !only.Picks(&pool) {
			continue
		} else if other := p.fields[place]; other != "" && other != field {
			p.report.add(field+".path", "%s is already taken by %s", *folder, other)
		} else {
			p.fields[place] = field
		}
	}
}

func (c *Cluster) checkQuota(r *report, field string, gigabytes *int) {
	switch {
	case gigabytes == nil || *gigabytes == 0:
	case *gigabytes < 0:
		r.add(field, "is %d; write 0 for no limit", *gigabytes)
	case c.Storage.Home.Source != HomeFromHead:
		r.add(field, "needs the homes on the head or a storage node, as with 'storage.home: nfs'")
	}
}
