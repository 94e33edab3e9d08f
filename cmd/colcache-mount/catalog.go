package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/colcache/colcache/internal/admin/config"
	"github.com/colcache/colcache/internal/base/report"
	"github.com/colcache/colcache/internal/bucket/objstore"
	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/glue"
	"github.com/colcache/colcache/internal/catalog/listener"
	"github.com/colcache/colcache/internal/view"
	"github.com/colcache/colcache/internal/view/dirtree"
	"github.com/colcache/colcache/internal/view/laketree"
)

const catalogCheckTime = 15 * time.Second

// openCatalog gives nil without --catalog, and fails for one that does not answer.
func openCatalog(ctx context.Context, s *config.Settings, session *objstore.Session) (catalog.Catalog, error) {
	if s.Catalog == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, catalogCheckTime)
	defer cancel()
	found, err := catalogAt(ctx, s, session)
	if err == nil {
		err = found.Check(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("--catalog %s: %w", s.Catalog, err)
	}
	return found, nil
}

func catalogAt(ctx context.Context, s *config.Settings, session *objstore.Session) (catalog.Catalog, error) {
	switch scheme, rest, _ := strings.Cut(s.Catalog, "://"); scheme {
	case "glue":
		account, err := session.AWS(ctx, s.Profile, s.Region)
		return catalog.Metastore{Caller: glue.New(account, strings.TrimSuffix(rest, "/"))}, err
	case "thrift":
		hive, err := catalog.NewHive(s.Catalog)
		return catalog.Metastore{Caller: hive}, err
	case "http", "https":
		setting := func(name string) string { return os.Getenv("COLCACHE_CATALOG_" + name) }
		return catalog.OpenREST(ctx, s.Catalog, catalog.RESTAccess{
			Token: setting("TOKEN"), Credential: setting("CREDENTIAL"), Scope: setting("SCOPE"), TokenURL: setting("OAUTH_URL"), Warehouse: setting("WAREHOUSE"),
		})
	default:
		return nil, errors.New("it must look like thrift://HOST:PORT, glue://[CATALOG_ID], or an Iceberg REST catalog's https://HOST/PATH")
	}
}

// catalogIndex is nil without a catalog.
func catalogIndex(b *view.Backing, p parts, s *config.Settings) *catalog.Index {
	if p.catalog == nil {
		return nil
	}
	root := p.name
	if p.local {
		root = "file://" + root
	}
	index := catalog.NewIndex(b.Life, p.catalog, catalog.Root(root), catalog.NewNotes(b.Types, b.Source.ID()), viewTTL(s))
	index.Zone = s.EngineTimezone
	return index
}

// startMetastore serves locations in the mount at dir, or else on the endpoint.
func (v *service) startMetastore(s *config.Settings, dir string, log *slog.Logger) error {
	if s.MetastoreListen == "" {
		return nil
	}
	metastore, ok := v.Catalog.Catalog.(catalog.Metastore)
	if !ok {
		return errors.New("--metastore-listen needs a Hive Metastore or Glue as --catalog")
	}
	defined := dirtree.NewDefined(v.Backing)
	options := listener.Options{
		Index: v.Catalog, Metastore: metastore, Tables: "file:" + path.Join(dir, laketree.Root), Vet: defined.Outranked, Survey: defined.Survey,
		AllowWrite: s.AllowWrite, Log: log,
		Connect: func(context.Context) (catalog.Caller, func(), error) { return metastore, func() {}, nil },
	}
	switch scheme := s.MetastoreLocations; {
	case dir == "" && scheme == "file":
		return errors.New("--metastore-locations file needs a mount")
	case dir != "" && (scheme == "" || scheme == "file"):
	case v.endpoint == nil:
		return fmt.Errorf("--metastore-locations %s needs --listen", scheme)
	default:
		options.Tables = cmp.Or(scheme, "s3a") + "://" + v.endpoint.Status().Bucket + "/" + laketree.Root
	}
	if hive, ok := metastore.Caller.(*catalog.Hive); ok {
		options.Connect = hive.Connect
	}
	address := s.MetastoreListen
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("--metastore-listen: %w", err)
	}
	server := listener.Serve(socket, options)
	v.metastore.Store(server)
	v.stops = append(v.stops, server.Close)
	log.Info("serving the metastore protocol, without Kerberos or any other login", "url", server.Status().URL)
	return nil
}

// catalogStatus waits a little for the catalog, and then goes by what it said last.
func (v *service) catalogStatus() *report.Catalog {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(v.Life, patience)
	defer cancel()
	status := &report.Catalog{URL: v.catalogURL, Tables: []report.CatalogTable{}}
	server := v.metastore.Load()
	if server != nil {
		status.Metastore = server.Status()
	}
	scan, err := v.Catalog.Scan(ctx)
	if err != nil {
		if status.Error, scan = err.Error(), v.Catalog.Held(); scan == nil {
			return status
		}
	} else if scan.Failure != nil {
		status.Error = scan.Failure.Error()
	}
	for _, table := range scan.Tables {
		_, refusal := table.Definition()
		if server != nil {
			refusal = server.PassedOn(table, scan.Apart[table.Name])
		} else if _, inside := v.Catalog.Root.Dir(table.Storage.Location); refusal == nil && !inside {
			refusal = errors.New("it lies outside SOURCE")
		}
		shown := report.CatalogTable{Name: table.String(), Location: table.Storage.Location}
		if refusal != nil {
			shown.PassedOn = refusal.Error()
		}
		status.Tables = append(status.Tables, shown)
	}
	return status
}

func catalogRows(page *page, c *report.Catalog) {
	passed := slices.DeleteFunc(slices.Clone(c.Tables), func(t report.CatalogTable) bool { return t.PassedOn == "" })
	page.section("CATALOG", "STATE")
	page.row(c.URL, cmp.Or(c.Error, fmt.Sprintf("%d tables, %d of them read from columns", len(c.Tables), len(c.Tables)-len(passed))))
	if m := c.Metastore; m != nil {
		page.row(m.URL, fmt.Sprintf("served here: %d calls, %d failed", m.Calls, m.Failures))
	}
	if len(passed) > 0 {
		page.section("TABLE", "WHY IT IS PASSED ON UNCHANGED")
	}
	for _, table := range passed {
		page.row(table.Name, table.PassedOn)
	}
}
