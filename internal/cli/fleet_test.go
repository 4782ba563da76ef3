package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/client"
)

// fleetAPI is a recordedAPI with several namespaces. Each has three decisions, only shop has the run run-1,
// uid-1 was deleted, and the records of edited were tampered with.
type fleetAPI struct {
	*recordedAPI
	// A nil list cannot be read.
	withRecords, withReleases []string
}

func (a fleetAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, rest, namespaced := strings.Cut(r.URL.Path, "/namespaces/")
	namespace, _, _ := strings.Cut(rest, "/")
	var reply any
	switch resource := path.Base(r.URL.Path); {
	case !namespaced && (resource == "trails" || resource == "releases"):
		names := map[string][]string{"trails": a.withRecords, "releases": a.withReleases}[resource]
		if names == nil {
			http.Error(w, "service unavailable", http.StatusServiceUnavailable)
			return
		}
		var list ledgerv1.TrailList // Of a Release, only the namespace is read.
		for _, name := range names {
			list.Items = append(list.Items, ledgerv1.Trail{
				ObjectMeta: metav1.ObjectMeta{Namespace: name}, DeletedNamespace: map[string]string{"uid-1": "shop"}[name],
			})
		}
		reply = list
	case namespace == "closed" || namespace == "down":
	case resource == "decisions":
		reply = decisionsPage(namespace, r)
	case resource == "auditreports":
		reply = ledgerv1.AuditReport{Status: ledgerv1.AuditReportStatus{
			Decisions: 3, Approvers: []ledgerv1.ExceptionApprover{{User: "lead-of-" + namespace, Rule: "LARGE", Decisions: 1}},
		}}
	case strings.Contains(rest, "/trails/"):
		reply = trailPage(namespace, r)
	}
	if reply == nil {
		a.recordedAPI.ServeHTTP(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func decisionsPage(namespace string, r *http.Request) (list ledgerv1.DecisionList) {
	from, _ := strconv.Atoi(r.FormValue("continue"))
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	for i := from; i < 3 && list.Continue == ""; i++ {
		if len(list.Items) == limit {
			list.Continue = strconv.Itoa(i)
		} else {
			list.Items = append(list.Items, ledgerv1.Decision{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("dec-", i)}})
		}
	}
	return list
}

func trailPage(namespace string, r *http.Request) ledgerv1.TrailPage {
	var asked ledgerv1.TrailRequest
	_ = json.NewDecoder(r.Body).Decode(&asked)
	switch {
	case namespace == "edited":
		return ledgerv1.TrailPage{Problem: "entry 4 has another hash"}
	case asked.Run != "" && (asked.Run != "run-1" || namespace != "shop"):
		return ledgerv1.TrailPage{}
	}
	return ledgerv1.TrailPage{GzipData: []byte(namespace), Runs: 1, Records: 3, Entries: 7}
}

// startFleet returns a function that runs a command with -A. Its first result has single spaces between columns.
func startFleet(t *testing.T, withRecords, withReleases []string) func(command string) (stdout, stderr string, err error) {
	recorded, _ := startAPI(t)
	server := httptest.NewServer(fleetAPI{recorded, withRecords, withReleases})
	t.Cleanup(server.Close)
	return func(command string) (stdout, stderr string, err error) {
		columns, stderr, err := runInCluster(t, command+" -A --server "+server.URL, "")
		for line := range strings.Lines(columns) {
			stdout += strings.Join(strings.Fields(line), " ") + "\n"
		}
		return stdout, stderr, err
	}
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestANamespaceThatFailsHidesNoOtherAndFailsTheCommand(t *testing.T) {
	for command, rows := range map[string][]string{
		"status": {
			"NAMESPACE RELEASE READY REASON SERVING CANDIDATE STOPS UNKNOWN PENDING\n",
			"closed refunds True Serving shop.refunds@1.0.0 <none> <unknown> <unknown> <unknown>\n",
			"shop refunds True Serving shop.refunds@1.0.0 <none> 0 0 2\n", "shop returns Unknown <none> <none> <none> 0 0 0\n",
		},
		"doctor":    {"NAMESPACE RESULT CHECK\n", "closed skipped Nothing is stopped\n", "shop failed Each Release in shop is Ready\n"},
		"decisions": {"NAMESPACE NAME TIME", "\nshop dec-2 ", "\nuid-1 dec-0 "},
		"report":    {"closed <unknown>\n", "shop 3\n", "NAMESPACE APPROVER BUNDLE", "uid-1 lead-of-uid-1 <none> LARGE 1\n"},
		"verify":    {"closed error <unknown>", "shop verified 1 3 7 0 <none>\n", "uid-1 verified"},
		"export":    {"closed <unknown> <unknown> <none>\n", "shop.pack.gz\n", "uid-1.pack.gz\n"},
	} {
		t.Run(command, func(t *testing.T) {
			coversDeleted := command != "status" && command != "doctor"
			if command == "export" {
				command += " " + t.TempDir()
			}
			stdout, stderr, err := startFleet(t, []string{"closed", "shop", "uid-1"}, []string{"down"})(command)
			wantAll(t, stdout, rows...)
			wantAll(t, fmt.Sprint(err), "closed: ", "down: ")
			if strings.Contains(stderr, "uid-1 is a deleted namespace that was named shop") != coversDeleted ||
				strings.Contains(stdout, "uid-1") != coversDeleted {
				t.Errorf("should it cover the deleted namespace: %t\n%s%s", coversDeleted, stdout, stderr)
			}
		})
	}
}

func TestAFleetThatCannotBeListedWholeShowsTheRestAndFails(t *testing.T) {
	stdout, _, err := startFleet(t, nil, []string{"shop"})("verify -o json")
	var got fleet[verification]
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || len(got.Items) != 1 || got.Items[0].Result.Result != "verified" {
		t.Errorf("got %v from:\n%s", err, stdout)
	}
	wantAll(t, fmt.Sprint(err), "are left out")
	wantAll(t, got.Error, "are left out")

	if stdout, _, err = startFleet(t, nil, nil)("verify"); err == nil || stdout != "" {
		t.Errorf("with no list at all, got %v and %q", err, stdout)
	}
	if _, stderr, err := startFleet(t, []string{}, []string{})("verify"); err != nil || !strings.Contains(stderr, "No resources found") {
		t.Errorf("in an empty cluster, got %v and %q", err, stderr)
	}
}

func TestTamperingInOneNamespaceFailsVerifyAndLeavesNoFileOfIt(t *testing.T) {
	run, dir := startFleet(t, []string{"edited", "shop"}, []string{}), filepath.Join(t.TempDir(), "new")
	stdout, _, err := run("verify")
	wantAll(t, stdout, "edited tamper_detected", "shop verified")
	wantAll(t, fmt.Sprint(err), "edited: tamper_detected", "entry 4")
	_, _, err = run("export " + dir)
	wantAll(t, fmt.Sprint(err), "edited: tamper_detected")
	if files, _ := os.ReadDir(dir); len(files) != 1 || files[0].Name() != "shop.pack.gz" {
		t.Errorf("export left %v", files)
	}
}

func TestARunIsSoughtInEveryNamespace(t *testing.T) {
	run := startFleet(t, []string{"held", "shop"}, []string{})
	for _, command := range []string{"verify", "export " + t.TempDir()} {
		_, _, err := run(command + " --run misspelt")
		wantAll(t, fmt.Sprint(err), "no run matches")
		if stdout, _, err := run(command + " --run run-1"); err != nil || !strings.Contains(stdout, "\nshop ") || strings.Contains(stdout, "held") {
			t.Errorf("%s gave %v and:\n%s", command, err, stdout)
		}
	}
}

func TestPagesOfAFleetsDecisionsHoldEachOnce(t *testing.T) {
	run := startFleet(t, []string{"held", "shop"}, []string{})
	want := []string{"held/dec-0", "held/dec-1", "held/dec-2", "shop/dec-0", "shop/dec-1", "shop/dec-2"}
	for limit := 1; limit <= 7; limit++ {
		var got []string
		for token, more := "", true; more; more = token != "" {
			stdout, _, err := run(fmt.Sprintf("decisions -o json --limit %d --continue=%s", limit, token))
			var page client.Page[ledgerv1.Decision]
			if err := cmp.Or(err, json.Unmarshal([]byte(stdout), &page)); err != nil || len(page.Items) > limit {
				t.Fatalf("with a limit of %d, got %v and:\n%s", limit, err, stdout)
			}
			for _, d := range page.Items {
				got = append(got, d.Namespace+"/"+d.Name)
			}
			token = page.Continue
		}
		if !slices.Equal(got, want) {
			t.Errorf("with a limit of %d, got %v", limit, got)
		}
	}
}

func TestWhatNeedsOneNamespaceIsRefusedInAFleet(t *testing.T) {
	run := startFleet(t, []string{"shop"}, []string{})
	for command, want := range map[string]string{
		"status refunds": "use -n", "status --wait": "use -n", "verify --pack p --key k": "none of the others",
		"export -": "directory", "export all.csv": "directory", "decisions --continue abc": "not a token",
	} {
		_, _, err := run(command)
		wantAll(t, fmt.Sprint(err), want)
	}
}

func TestDoctorTellsATeamThatTheLedgerIsBehind(t *testing.T) {
	api, _ := startAPI(t)
	api.replies["recoveries"] = `{"apiVersion":"v1","kind":"Status","status":"Failure","code":403,"reason":"Forbidden"}`
	stdout, _, _ := runInCluster(t, "doctor -n behind", "")
	wantAll(t, stdout, "failed  The ledger answers", "the ledger has lost records")
}
