// Package glue answers the Hive Metastore's read calls from AWS Glue.
package glue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	api "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"

	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
)

const (
	attempts   = 8
	maxBackoff = 3 * time.Second
	callTime   = 10 * time.Minute
)

// Client is a catalog.Caller. It changes nothing.
type Client struct {
	api *api.Client
	id  *string // nil for the account's own catalog
}

// New sends nothing.
func New(config aws.Config, catalogID string) *Client {
	c := &Client{api: api.NewFromConfig(config, func(o *api.Options) {
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			// A busy account is throttled all day, which would use up a quota of retries.
			r.MaxAttempts, r.MaxBackoff, r.RateLimiter = attempts, maxBackoff, ratelimit.None
		})
	})}
	if catalogID != "" {
		c.id = &catalogID
	}
	return c
}

// method is how one call is answered.
type method struct {
	answer func(*Client, context.Context, wire.Struct) (wire.Value, error)
	// missing is the field of the exception for what does not exist, or 0 where an empty list says that.
	missing int16
}

var methods = map[string]method{
	"get_all_databases": {(*Client).databaseNames, 1}, "get_databases": {(*Client).databaseNames, 1}, "get_database": {(*Client).database, 1},
	"get_all_tables": {(*Client).tableNames, 0}, "get_tables": {(*Client).tableNames, 0}, "get_tables_by_type": {(*Client).tableNames, 0},
	"get_table": {(*Client).table, 2}, "get_table_req": wrapped((*Client).table, 2),
	"get_table_objects_by_name": {(*Client).tablesNamed, 3}, "get_table_objects_by_name_req": wrapped((*Client).tablesNamed, 3),
	"get_table_meta": {(*Client).tableSummaries, 1}, "get_fields": {(*Client).fields, 2}, "get_function": {(*Client).function, 2},

	"get_partition_names": {(*Client).partitionNames, 1}, "get_partition_names_ps": {(*Client).partitionNames, 2},
	"get_partitions": {(*Client).partitions, 1}, "get_partitions_with_auth": {(*Client).partitions, 1},
	"get_partitions_ps": {(*Client).partitions, 2}, "get_partitions_ps_with_auth": {(*Client).partitions, 1},
	"get_partitions_by_filter": {(*Client).partitions, 2}, "get_partitions_by_names": {(*Client).partitionsNamed, 2},
	"get_partition": {(*Client).partition, 2}, "get_partition_with_auth": {(*Client).partition, 2}, "get_partition_by_name": {(*Client).partition, 2},

	// Engines plan without statistics and constraints, and ask for a function when a query names it.
	"set_ugi": always(wire.Texts(nil)), "flushCache": always(nil), "getMetaConf": always(wire.String("true")),
	"get_all_functions": always(noStructs()), "get_functions": always(wire.Texts(nil)), "get_table_statistics_req": always(noStructs()),
	"get_primary_keys": always(noStructs()), "get_foreign_keys": always(noStructs()),
	"get_partitions_statistics_req": always(wire.Fields(wire.Map{From: thrift.STRING, To: thrift.LIST})),
}

func noStructs() wire.Struct { return wire.Fields(wire.ListOf([]wire.Struct{})) }

func always(result wire.Value) method {
	return method{answer: func(*Client, context.Context, wire.Struct) (wire.Value, error) { return result, nil }}
}

// wrapped is a call whose arguments and result are each in a struct.
func wrapped(answer func(*Client, context.Context, wire.Struct) (wire.Value, error), missing int16) method {
	return method{func(c *Client, ctx context.Context, args wire.Struct) (wire.Value, error) {
		result, err := answer(c, ctx, args.Struct(1))
		return wire.Fields(result), err
	}, missing}
}

// Call implements catalog.Caller.
func (c *Client) Call(ctx context.Context, name string, args wire.Struct) (wire.Struct, error) {
	m, known := methods[name]
	if !known {
		return nil, thrift.NewTApplicationException(thrift.UNKNOWN_METHOD, fmt.Sprintf("Invalid method name: %q, which colcache does not answer from Glue", name))
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	result, err := m.answer(c, ctx, args)
	missing, isMissing := errors.AsType[*types.EntityNotFoundException](err)
	switch {
	case isMissing && m.missing == 0:
		result = wire.Texts(nil)
	case isMissing:
		return wire.Struct{wire.F(m.missing, wire.Fields(wire.String(missing.ErrorMessage())))}, nil
	case isDenial(err):
		return nil, &catalog.Exception{Message: err.Error()}
	case err != nil:
		return nil, err
	}
	return wire.Struct{}.With(wire.F(0, result)), nil
}

// isDenial goes by the code, since few of Glue's calls declare this fault.
func isDenial(err error) bool {
	fault, ok := errors.AsType[smithy.APIError](err)
	return ok && fault.ErrorCode() == "AccessDeniedException"
}

var catalogPrefix = regexp.MustCompile(`^@[^#]*#!?`)

// databaseIn takes the first argument, without the catalog's name that Hive 3 puts before it.
func databaseIn(args wire.Struct) *string {
	return aws.String(strings.ToLower(catalogPrefix.ReplaceAllString(args.Text(1), "")))
}

func tableIn(args wire.Struct) *string { return aws.String(strings.ToLower(args.Text(2))) }

// matcher takes Hive's patterns, in which * is any text, a dot any character and | a choice. An empty one matches all.
func matcher(pattern string) func(string) bool {
	if pattern == "" {
		pattern = "*"
	}
	spelled := strings.NewReplacer(`\.\*`, ".*", `\*`, ".*", `\.`, ".", `\|`, "|").Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")))
	return regexp.MustCompile("(?is)^(" + spelled + ")$").MatchString
}

func (c *Client) databaseNames(ctx context.Context, args wire.Struct) (wire.Value, error) {
	var names []string
	matches := matcher(*databaseIn(args))
	for pages := api.NewGetDatabasesPaginator(c.api, &api.GetDatabasesInput{CatalogId: c.id}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, database := range page.DatabaseList {
			if name := aws.ToString(database.Name); matches(name) {
				names = append(names, name)
			}
		}
	}
	return wire.Texts(names), nil
}

func (c *Client) database(ctx context.Context, args wire.Struct) (wire.Value, error) {
	reply, err := c.api.GetDatabase(ctx, &api.GetDatabaseInput{CatalogId: c.id, Name: databaseIn(args)})
	if err != nil {
		return nil, err
	}
	d := present(reply.Database)
	// Spark cannot take a database without a location.
	location := cmp.Or(optional(d.LocationUri), wire.Value(wire.String("file:/no-location-in-glue")))
	return wire.Fields(text(d.Name), text(d.Description), location, wire.TextMap(d.Parameters)), nil
}

func (c *Client) allTables(ctx context.Context, database *string, wanted func(types.Table) bool) (tables []types.Table, err error) {
	for pages := api.NewGetTablesPaginator(c.api, &api.GetTablesInput{CatalogId: c.id, DatabaseName: database}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		tables = append(tables, slices.DeleteFunc(page.TableList, func(t types.Table) bool { return !wanted(t) })...)
	}
	return tables, nil
}

func (c *Client) tableNames(ctx context.Context, args wire.Struct) (wire.Value, error) {
	matches, kind := matcher(args.Text(2)), args.Text(3)
	tables, err := c.allTables(ctx, databaseIn(args), func(t types.Table) bool { return matches(aws.ToString(t.Name)) && (kind == "" || kind == kindOf(t)) })
	return wire.ListOf(each(tables, func(t types.Table) wire.String { return text(t.Name) })), err
}

func (c *Client) tableSummaries(ctx context.Context, args wire.Struct) (wire.Value, error) {
	databases, err := c.databaseNames(ctx, args)
	if err != nil {
		return nil, err
	}
	var summaries []wire.Struct
	matches, kinds := matcher(args.Text(2)), args.Texts(3)
	for _, database := range wire.Fields(databases).Texts(1) {
		tables, err := c.allTables(ctx, &database, func(t types.Table) bool {
			return matches(aws.ToString(t.Name)) && (kinds == nil || slices.Contains(kinds, kindOf(t)))
		})
		if err != nil {
			return nil, err
		}
		for _, t := range tables {
			summaries = append(summaries, wire.Fields(wire.String(database), text(t.Name), wire.String(kindOf(t))))
		}
	}
	return wire.ListOf(summaries), nil
}

func (c *Client) oneTable(ctx context.Context, args wire.Struct) (types.Table, error) {
	reply, err := c.api.GetTable(ctx, &api.GetTableInput{CatalogId: c.id, DatabaseName: databaseIn(args), Name: tableIn(args)})
	if err != nil {
		return types.Table{}, err
	}
	return present(reply.Table), nil
}

func (c *Client) table(ctx context.Context, args wire.Struct) (wire.Value, error) {
	t, err := c.oneTable(ctx, args)
	return tableStruct(*databaseIn(args), t), err
}

func (c *Client) fields(ctx context.Context, args wire.Struct) (wire.Value, error) {
	t, err := c.oneTable(ctx, args)
	return storageStruct(t.StorageDescriptor).Field(catalog.StorageColumns), err
}

// tablesNamed asks for a few by name, and picks many from the database's pages.
func (c *Client) tablesNamed(ctx context.Context, args wire.Struct) (_ wire.Value, err error) {
	const few = 4
	var tables []types.Table
	names := each(args.Texts(2), strings.ToLower)
	if len(names) > few {
		tables, err = c.allTables(ctx, databaseIn(args), func(t types.Table) bool { return slices.Contains(names, aws.ToString(t.Name)) })
		names = nil
	}
	for _, name := range names {
		if t, err := c.oneTable(ctx, args.With(wire.F(2, wire.String(name)))); err == nil {
			tables = append(tables, t)
		} else if !errors.As(err, new(*types.EntityNotFoundException)) {
			return nil, err
		}
	}
	return wire.ListOf(each(tables, func(t types.Table) wire.Struct { return tableStruct(*databaseIn(args), t) })), err
}

func (c *Client) function(ctx context.Context, args wire.Struct) (wire.Value, error) {
	reply, err := c.api.GetUserDefinedFunction(ctx, &api.GetUserDefinedFunctionInput{CatalogId: c.id, DatabaseName: databaseIn(args), FunctionName: tableIn(args)})
	if err != nil {
		return nil, err
	}
	return functionStruct(*databaseIn(args), present(reply.UserDefinedFunction)), nil
}
