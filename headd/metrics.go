package headd

import (
	"cmp"
	"net/http"
	"net/netip"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"hpcagent/proto/hpcv1"
	"hpcagent/proto/spec"
)

// metricsHandler answers only the cluster's own network. No series is for one node, so their number does not grow with it.
func (d *Daemon) metricsHandler(network netip.Prefix) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), clusterCollector{adminService{Daemon: d}})
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 2})
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if from, _ := netip.ParseAddrPort(request.RemoteAddr); !network.Contains(from.Addr()) {
			http.Error(response, "metrics are for the cluster's network", http.StatusForbidden)
			return
		}
		metrics.ServeHTTP(response, request)
	})
}

var (
	machinesMetric   = describe("machines", "Machines by state. The head's pool is head.", "pool", "state")
	leadsMetric      = describe("leads", "Whether this head leads. Only then does it have the other metrics.")
	usageMetric      = describe("node_seconds_total", "How long the pool's machines have existed.", "pool")
	elasticMetric    = describe("elastic_nodes", "Elastic nodes that have a machine or are to get one.", "pool", "phase")
	pausedMetric     = describe("pool_paused", "Whether failed boots have paused a pool that scales.", "pool")
	autoscalerMetric = describe("autoscaler_working", "Whether an autoscaler is connected and reaches the cloud, if a pool scales.")
	vaultMetric      = describe("vault_failing", "Whether the head should follow Vault and cannot.")
	eventsMetric     = describe("events_total", "Joins, repairs, failures and scaling calls since the head daemon started.", "kind")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("hpcagent_"+name, help, labels, nil)
}

type clusterCollector struct{ adminService }

// Describe sends nothing, as which series there are depends on the cluster file.
func (clusterCollector) Describe(chan<- *prometheus.Desc) {}

func (c clusterCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(metric *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, float64(value), labels...)
	}
	flag := map[bool]int{true: 1}
	// Only the leader hears from the machines.
	if gauge(leadsMetric, flag[c.leads()]); !c.leads() {
		return
	}
	view := c.published.current()
	status := c.status(view, false)
	counts := map[[2]string]int{}
	for _, member := range status.GetMembers() {
		counts[[2]string{cmp.Or(member.GetPool(), spec.HeadName), member.GetState().Word()}]++
	}
	phase := func(of hpcv1.LeasePhase) string {
		return strings.ToLower(strings.TrimPrefix(of.String(), "LEASE_PHASE_"))
	}
	for _, lease := range status.GetFleet().GetLeases() {
		pool, _ := spec.SplitNodeName(lease.GetName())
		counts[[2]string{pool, phase(lease.GetPhase())}]++
	}
	pools := map[string]bool{spec.HeadName: true}
	for _, record := range status.GetFleet().GetPools() {
		pool := record.GetName()
		out <- prometheus.MustNewConstMetric(usageMetric, prometheus.CounterValue, record.GetNodeSeconds(), pool)
		if pools[pool] = true; view.file.Pool(pool).Scales() {
			gauge(pausedMetric, flag[record.GetPaused()], pool)
			for each := hpcv1.LeasePhase(1); int(each) < len(hpcv1.LeasePhase_name); each++ {
				gauge(elasticMetric, counts[[2]string{pool, phase(each)}], pool, phase(each))
			}
		}
	}
	for pool := range pools {
		for state := hpcv1.MemberState(1); int(state) < len(hpcv1.MemberState_name); state++ {
			gauge(machinesMetric, counts[[2]string{pool, state.Word()}], pool, state.Word())
		}
	}
	if view.file.Scales() {
		gauge(autoscalerMetric, flag[status.GetFleet().GetAttended() && status.GetFleet().GetTrouble() == ""])
	}
	gauge(vaultMetric, flag[c.vaultTrouble.Load() != nil])
	for kind := hpcv1.EventKind_EVENT_KIND_JOIN; kind < hpcv1.EventKind_EVENT_KIND_CHANGE; kind++ {
		out <- prometheus.MustNewConstMetric(eventsMetric, prometheus.CounterValue, float64(c.events.count(kind)), strings.ToLower(strings.TrimPrefix(kind.String(), "EVENT_KIND_")))
	}
}
