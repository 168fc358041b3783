package provision

import (
	"context"
	_ "embed"
	"io"
	"sync"
)

//go:embed park.sh
var parkScript string

// parkHeads readies the heads for a cloud that takes their disks away without telling them. They take no job until ctx ends.
// One that does not answer is deleted as it is.
func (c *Cluster) parkHeads(ctx context.Context) {
	var parking sync.WaitGroup
	for _, each := range c.openDoors(ctx) {
		parking.Go(func() {
			if head, err := c.dialDoor(ctx, each); err == nil {
				head.park(ctx)
			}
		})
	}
	parking.Wait()
}

func (h *headConnection) park(ctx context.Context) {
	context.AfterFunc(ctx, h.close)
	stdin, _ := io.Pipe()
	_, _ = h.sudoInBackground(ctx, stdin, "sh", "-c", parkScript, "park", "/home", copyPath)
}
