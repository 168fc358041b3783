package credentials

import (
	"context"
	"errors"
	"fmt"
)

const recordField = "state"

// ReadRecord returns what a runner with no disk of its own knows of the cluster, or nothing.
func (k *Keeper) ReadRecord(ctx context.Context) (content []byte, err error) {
	k.record, err = k.store.read(ctx, recordEntry)
	return []byte(k.record.text(recordField)), err
}

// WriteRecord replaces the record that was last read or written, and no other.
func (k *Keeper) WriteRecord(ctx context.Context, content []byte) error {
	err := k.store.write(ctx, recordEntry, k.record.with(map[string]string{recordField: string(content)}))
	if err != nil && !errors.Is(err, errConflict) {
		return err
	}
	// A write that was repeated after a lost reply looks like a conflict, so only reading tells.
	stored, err := k.ReadRecord(ctx)
	if err == nil && string(stored) != string(content) {
		err = fmt.Errorf("%s: %w", k.store.place(recordEntry), errConflict)
	}
	return err
}
