package headd

import (
	"context"

	"google.golang.org/grpc/health/grpc_health_v1"

	"hpcagent/headd/store"
)

// Responsive returns only if the store and the roster can be read, which is what the watchdog asks.
func (d *Daemon) Responsive() {
	d.store.View(func(*store.State) {})
	d.roster.changes()
}

type healthService struct {
	grpc_health_v1.UnimplementedHealthServer
	*Daemon
}

// Check says that the daemon serves once it has a cluster and a leader. If it is stuck, there is no answer.
func (s healthService) Check(context.Context, *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	if s.Responsive(); s.authority.Load() == nil || !s.leads() {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}
