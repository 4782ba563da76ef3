package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/importer"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/gateway/bridge"
)

// stdioServer is a source that dev runs, with the ids of the Capabilities that call it.
type stdioServer struct {
	importer.Settings
	ids []string
}

// key is the same for two servers that can share a bridge.
func (s stdioServer) key() string {
	return fmt.Sprintf("%q %q %q %d", s.Source, s.Stdio.Command, s.Stdio.Env, s.Stdio.Processes)
}

func (s stdioServer) commandLine() string {
	var words []string
	for _, word := range slices.Concat(s.Stdio.Env, s.Stdio.Command) {
		words = append(words, shellWord(word))
	}
	for i, text := range s.Stdio.Env {
		if text != "" && !strings.Contains(text, "=") {
			words[i] = fmt.Sprintf(`%s="$%[1]s"`, text)
		}
	}
	return strings.Join(words, " ")
}

// parseURLs returns the values of --url by source. The one for all sources has an empty key.
func parseURLs(values []string) (map[string]string, error) {
	urls := map[string]string{}
	for _, value := range values {
		if value == "" {
			continue
		}
		source, address, named := strings.Cut(value, "=")
		if !named || strings.Contains(source, "/") {
			source, address = "", value
		}
		if faults := pack.CheckConnection(spec.Connection{URL: address}); len(faults) > 0 {
			return nil, fmt.Errorf("--url %s", faults[0].Message)
		}
		if urls[source] != "" {
			return nil, errors.New("--url is given twice for the same calls; write SOURCE=URL once for each source")
		}
		urls[source] = address
	}
	return urls, nil
}

// route applies --url, and returns the ids that it redirected and the servers that are left to run.
func (d *devSession) route(
	dir string, connections map[string]spec.Connection,
) (redirected map[string]bool, servers []stdioServer, _ error) {
	sources, err := importer.Sources(dir)
	if err != nil {
		return nil, nil, err
	}
	rest, redirected := maps.Clone(connections), map[string]bool{}
	take := func(fits func(id string) bool) []string {
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(rest)), func(id string) bool { return !fits(id) })
		maps.DeleteFunc(rest, func(id string, _ spec.Connection) bool { return fits(id) })
		return ids
	}
	send := func(address string, ids []string) {
		redirect(connections, ids, address)
		for _, id := range ids {
			redirected[id] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.urls)) {
		i := slices.IndexFunc(sources, func(s importer.Settings) bool { return s.SourceName() == name })
		if i >= 0 {
			send(d.urls[name], take(func(id string) bool { return strings.HasPrefix(id, sources[i].Prefix()+".") }))
		} else if name != "" {
			return nil, nil, fmt.Errorf("--url: no source %q has been imported into %s", name, dir)
		}
	}
	notNamed := slices.Collect(maps.Keys(rest))
	for _, source := range sources {
		if ids := take(func(id string) bool { return source.Stdio != nil && connections[id].URL == source.BridgeURL() }); len(ids) > 0 {
			servers = append(servers, stdioServer{source, ids})
		}
	}
	switch address := d.urls[""]; {
	case address == "":
	case len(rest) > 0:
		send(address, slices.Collect(maps.Keys(rest)))
	default:
		// There is nothing else that it could mean.
		send(address, notNamed)
		servers = nil
	}
	return redirected, servers, nil
}

// redirect replaces the URL of some connections. One URL cannot stand for several paths, so if it has none, they stay.
func redirect(connections map[string]spec.Connection, ids []string, address string) {
	pathOf := func(address string) string {
		parsed, _ := url.Parse(address) // CheckConnection has passed it.
		return strings.TrimSuffix(parsed.EscapedPath(), "/")
	}
	paths := map[string]bool{}
	for _, id := range ids {
		paths[pathOf(connections[id].URL)] = true
	}
	for _, id := range ids {
		connection, replacement := connections[id], address
		if len(paths) > 1 && pathOf(address) == "" {
			replacement = strings.TrimSuffix(address, "/") + pathOf(connection.URL)
		}
		connection.URL = replacement
		connections[id] = connection
	}
}

// startServers gives each stdio server a bridge, unless it has one, and sends its calls there.
func (d *devSession) startServers(dir string, config *devConfig, connections map[string]spec.Connection) error {
	for _, server := range config.servers {
		local, err := d.bridgeOf(dir, server)
		if err != nil {
			return fmt.Errorf("the source %s: %w", server.SourceName(), err)
		}
		// No Secret can have this name.
		ref := spec.SecretKeyRef{Name: "bridge of " + server.SourceName(), Key: "credential"}
		config.Secrets[ref] = local.Credential
		for _, id := range server.ids {
			connection := connections[id]
			connection.URL, connection.Credential, connection.ClientCertificate = local.URL, &spec.Credential{SecretRef: ref}, nil
			config.Connections[id] = connection
		}
		config.notes = append(config.notes, fmt.Sprintf("Each run that calls %s starts: %s", server.SourceName(), server.commandLine()))
	}
	return nil
}

func (d *devSession) bridgeOf(dir string, server stdioServer) (*bridge.Local, error) {
	d.bridgesMutex.Lock()
	defer d.bridgesMutex.Unlock()
	if d.bridges == nil {
		return nil, errors.New("dev is stopping")
	} else if local := d.bridges[server.key()]; local != nil {
		return local, nil
	}
	workDir, ok := trusted(dir, server.Stdio)
	if d.trust {
		if err := trust(dir, server.Stdio); err != nil {
			d.notice("--trust will be needed again next time: %v.", err)
		}
		workDir = ""
	} else if !ok {
		return nil, fmt.Errorf("%s would run a command that you have not run or allowed on this machine:\n%s\n"+
			"It would run as you. If that is what you want, start kubectl writ dev with --trust", dir, server.commandLine())
	}
	config, err := server.Stdio.Local()
	if err != nil {
		return nil, err
	}
	config.Dir, config.Output = workDir, func(line string) { d.notice("%s | %s", server.SourceName(), line) }
	config.Log = slog.New(slog.NewTextHandler(d.err, nil)).With("source", server.SourceName())
	local, err := bridge.Start(config)
	if err == nil {
		d.bridges[server.key()] = local
	}
	return local, err
}

// stopServers stops all but these.
func (d *devSession) stopServers(keep []stdioServer) {
	d.bridgesMutex.Lock()
	defer d.bridgesMutex.Unlock()
	for key, local := range d.bridges {
		if !slices.ContainsFunc(keep, func(s stdioServer) bool { return s.key() == key }) {
			local.Close()
			delete(d.bridges, key)
		}
	}
}

// stopAllServers may run during a reload, after a second interrupt.
func (d *devSession) stopAllServers() {
	d.bridgesMutex.Lock()
	defer d.bridgesMutex.Unlock()
	for _, local := range d.bridges {
		local.Close()
	}
	d.bridges = nil
}
