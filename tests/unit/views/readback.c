#include "readback.h"

#include <yajl/yajl_tree.h>
#include <yaml.h>

#include "analysis/measures.h"
#include "unit.h"

static void describe_json(GString *text, yajl_val value)
{
    if (YAJL_IS_OBJECT(value)) {
        g_string_append_c(text, '{');
        for (size_t i = 0; i < value->u.object.len; i++) {
            g_string_append_printf(text, "%s%s:", i ? "," : "", value->u.object.keys[i]);
            describe_json(text, value->u.object.values[i]);
        }
        g_string_append_c(text, '}');
    } else if (YAJL_IS_ARRAY(value)) {
        g_string_append_c(text, '[');
        for (size_t i = 0; i < value->u.array.len; i++) {
            g_string_append(text, i ? "," : "");
            describe_json(text, value->u.array.values[i]);
        }
        g_string_append_c(text, ']');
    } else if (YAJL_IS_STRING(value)) {
        g_string_append_printf(text, "'%s'", value->u.string);
    } else if (YAJL_IS_NUMBER(value)) {
        g_string_append(text, value->u.number.r);
    } else {
        g_string_append(text, YAJL_IS_NULL(value)   ? "null"
                              : YAJL_IS_TRUE(value) ? "true"
                                                    : "false");
    }
}

static void read_json(GString *text, const char *document, const char *key)
{
    char problem[256] = "";
    yajl_val root = yajl_tree_parse(document, problem, sizeof(problem));
    ck_assert_msg(root, "%s", problem);
    yajl_val value = yajl_tree_get(root, (const char *[]){key, NULL}, yajl_t_any);
    if (value)
        describe_json(text, value);
    yajl_tree_free(root);
}

static const char *scalar_at(yaml_document_t *document, int index)
{
    return (const char *)yaml_document_get_node(document, index)->data.scalar.value;
}

static void describe_yaml(GString *text, yaml_document_t *document, int index)
{
    yaml_node_t *node = yaml_document_get_node(document, index);
    if (node->type == YAML_MAPPING_NODE) {
        g_string_append_c(text, '{');
        yaml_node_pair_t *first = node->data.mapping.pairs.start;
        for (yaml_node_pair_t *pair = first; pair < node->data.mapping.pairs.top; pair++) {
            g_string_append_printf(text, "%s%s:", pair > first ? "," : "",
                                   scalar_at(document, pair->key));
            describe_yaml(text, document, pair->value);
        }
        g_string_append_c(text, '}');
    } else if (node->type == YAML_SEQUENCE_NODE) {
        g_string_append_c(text, '[');
        yaml_node_item_t *first = node->data.sequence.items.start;
        for (yaml_node_item_t *item = first; item < node->data.sequence.items.top; item++) {
            g_string_append(text, item > first ? "," : "");
            describe_yaml(text, document, *item);
        }
        g_string_append_c(text, ']');
    } else {
        const char *quote = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? "" : "'";
        g_string_append_printf(text, "%s%s%s", quote, scalar_at(document, index), quote);
    }
}

static void read_yaml(GString *text, const char *source, const char *key)
{
    yaml_parser_t parser;
    yaml_document_t document;
    ck_assert(yaml_parser_initialize(&parser));
    yaml_parser_set_input_string(&parser, (const unsigned char *)source, strlen(source));
    ck_assert_msg(yaml_parser_load(&parser, &document), "%s", parser.problem);

    if (key) {
        yaml_node_t *root = yaml_document_get_root_node(&document);
        for (yaml_node_pair_t *pair = root->data.mapping.pairs.start;
             pair < root->data.mapping.pairs.top; pair++) {
            if (strcmp(scalar_at(&document, pair->key), key) == 0)
                describe_yaml(text, &document, pair->value);
        }
    } else {
        describe_yaml(text, &document, 1);
    }
    yaml_document_delete(&document);
    yaml_parser_delete(&parser);
}

char *read_back(enum report_format format, const char *document, const char *key)
{
    GString *text = g_string_new(NULL);
    (format == FORMAT_JSON ? read_json : read_yaml)(text, document, key);
    if (text->len == 0)
        g_string_append(text, "absent");
    for (enum report_sort measure = SORT_BYTES; measure < SORT_COUNT; measure++) {
        g_autofree char *unknown = g_strdup_printf(",%s:null", measure_kinds[measure].key);
        g_string_replace(text, unknown, "", 0);
    }
    return g_string_free(text, FALSE);
}

char *report_as_string(const struct profile *profile, struct report_options options)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    ASSERT_OK(report_write(profile, &options, out));
    ck_assert_int_eq(fclose(out), 0);
    return text;
}

void assert_member(const struct profile *profile, struct report_options options, const char *key,
                   const char *expected)
{
    for (options.format = FORMAT_YAML; options.format <= FORMAT_JSON; options.format++) {
        g_autofree char *document = report_as_string(profile, options);
        g_autofree char *member = read_back(options.format, document, key);
        ck_assert_str_eq(member, expected);
    }
}

void assert_shows(const struct profile *profile, struct report_options options, const char *part)
{
    g_autofree char *text = report_as_string(profile, options);
    ck_assert_msg(strstr(text, part), "wanted:\n%s\nin:\n%s", part, text);
}
