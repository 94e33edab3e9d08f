package listener

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/colcache/colcache/internal/catalog"
	"github.com/colcache/colcache/internal/catalog/wire"
)

var (
	readCalls = regexp.MustCompile(`^(get|show_|list_|partition_name_|isPartitionMarked|(set_ugi|setMetaConf|flushCache|aliveSince|check_lock)$)`)
	// specCalls give partitions in a form that is not rewritten.
	specCalls = regexp.MustCompile(`^get_part.*spec`)
	// catalogPrefix is how Hive 3 puts a catalog's name before a database's.
	catalogPrefix = regexp.MustCompile(`^@[^#]*#`)
)

// reads is false of any call that is not known to change nothing.
func reads(method string) bool {
	return readCalls.MatchString(method) && method != "get_delegation_token"
}

// permit knows calls only by their names and the texts in them, so that it holds for any version's.
func (c *client) permit(ctx context.Context, call wire.Message) error {
	switch {
	case specCalls.MatchString(call.Name):
	case reads(call.Name), c.readers.allows(call):
		return nil
	case !c.AllowWrite:
		return fmt.Errorf("%s would change the catalog, which needs --allow-write", call.Name)
	case call.Name == "lock":
		return nil
	}
	name, err := c.rewrittenIn(ctx, call)
	if err == nil && name != "" {
		err = fmt.Errorf("%s is refused, since %q is shown here as a Parquet table; send it to the real metastore", call.Name, name)
	}
	return err
}

// rewrittenIn names a rewritten table that a call names, or holds a part of.
func (c *client) rewrittenIn(ctx context.Context, call wire.Message) (string, error) {
	reply, err := c.Metastore.Ask(ctx, "get_all_databases")
	if err != nil {
		return "", err
	}
	databases, named := reply.Texts(0), map[catalog.Name]bool{}
	for texts := range textsOf(call.Body) {
		for i, text := range texts {
			if pin, ok := catalog.ParsePin(text); ok {
				return pin.Table.String(), nil
			}
			database, table, whole := strings.Cut(strings.ToLower(catalogPrefix.ReplaceAllString(text, "")), ".")
			switch {
			case !slices.Contains(databases, database):
			case whole:
				named[catalog.Name{Database: database, Table: table}] = true
			case strings.HasPrefix(call.Name, "drop_database"):
				return c.rewrittenOf(ctx, database)
			default:
				// The two names are neighbours in every call and struct.
				for _, other := range slices.Concat(texts[max(0, i-1):i], texts[i+1:min(i+2, len(texts))]) {
					named[catalog.Name{Database: database, Table: strings.ToLower(other)}] = true
				}
			}
		}
	}
	for name := range named {
		table, err := c.Index.Catalog.Table(ctx, name)
		if errors.Is(err, catalog.ErrNoTable) {
			continue
		} else if err != nil {
			return "", err
		}
		if refusal, err := c.refusal(ctx, table, c.zoned()); refusal == nil {
			return name.String(), err
		}
	}
	return "", nil
}

func (c *client) rewrittenOf(ctx context.Context, database string) (string, error) {
	tables, err := c.Index.Catalog.Tables(ctx)
	for _, table := range tables {
		if table.Database == database && c.plainRefusal(table, false) == nil {
			return table.String(), nil
		}
	}
	return "", err
}

// textsOf yields the strings of each struct, list and map in a value.
func textsOf(value wire.Value) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		var inside []wire.Value
		switch v := value.(type) {
		case wire.Struct:
			for _, field := range v {
				inside = append(inside, field.Value)
			}
		case wire.List:
			inside = v.Items
		case wire.Map:
			inside = v.Items
		}
		var texts []string
		for _, item := range inside {
			if text, ok := item.(wire.String); ok {
				texts = append(texts, string(text))
				continue
			}
			for deeper := range textsOf(item) {
				if !yield(deeper) {
					return
				}
			}
		}
		if len(texts) > 0 {
			yield(texts)
		}
	}
}
