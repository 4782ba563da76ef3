package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkPodStart reports the median time from a pod's creation to the first output of
// its own container, without the label and with it.
func BenchmarkPodStart(b *testing.B) {
	s := newStore(b, "restricted")
	pod := governedPod("timed", "restartPolicy: Never", "containers: ["+probe("agent", "args: [print-usage]")+"]")
	start := func(pod string) float64 {
		created := time.Now()
		_, err := s.try(pod, "create", "--validate=false", "-f", "-")
		must(b, err)
		s.kubectl("wait", "pod/timed", "--for=jsonpath={.status.phase}=Failed", timeout)
		stamp, _, _ := strings.Cut(s.kubectl("logs", "pod/timed", "-c", "agent", "--timestamps"), " ")
		printed, err := time.Parse(time.RFC3339Nano, stamp)
		must(b, err)
		s.kubectl("delete", "pod/timed")
		return printed.Sub(created).Seconds()
	}
	var plain, governed []float64
	for b.Loop() {
		plain = append(plain, start(strings.Replace(pod, "writ.dev/release", "app", 1)))
		governed = append(governed, start(pod))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(plain), "s-plain")
	b.ReportMetric(median(governed), "s-governed")
	b.ReportMetric(median(governed)-median(plain), "s-added")
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

var residentSet = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)

// BenchmarkMemory reports the gateway's resident set before any call and after some refunds, and the manager's.
func BenchmarkMemory(b *testing.B) {
	s := openStore(b)
	pod := s.kubectl("get", "pods", "-l", "app=support-agent", "-o", "name")
	// The gateway's image has no program that prints a file, so the node is asked. That must be this machine.
	rss := func(n namespace, pod, program string) float64 {
		uid := n.field(pod, ".metadata.uid")
		status, err := run("", "sh", "-c", fmt.Sprintf(
			`for p in /proc/[0-9]*; do [ "$(cat $p/comm)" = %s ] && grep -q %s $p/mountinfo && cat $p/status; done; true`, program, uid))
		must(b, err)
		found := residentSet.FindStringSubmatch(status)
		if found == nil {
			b.Skip("the node's processes are not visible from here")
		}
		kiB, err := strconv.ParseFloat(found[1], 64)
		must(b, err)
		return kiB / 1024
	}
	idle := rss(s.namespace, pod, "writ-gateway")
	amount := 0
	for b.Loop() {
		amount++
		s.refund("ord_sofa", strconv.Itoa(amount), "allow")
	}
	writ := namespace{b, system}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(idle, "MiB-idle")
	b.ReportMetric(rss(s.namespace, pod, "writ-gateway"), "MiB-used")
	b.ReportMetric(rss(writ, writ.kubectl("get", "pods", managerPods, "-o", "name"), "writ-manager"), "MiB-manager")
}
