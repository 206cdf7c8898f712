/*
 * Lengauer and Tarjan's algorithm with path compression, which takes O(m log n) on any graph. It
 * has no recursion, since a linked list makes the search as deep as the heap is large.
 */
#include "holdings/dominators.h"

#include "base/large_array.h"

/* Vertices are numbered from 1 in depth-first order, and 0 means "none". */
struct vertex {
    uint32_t object;
    uint32_t ancestor; /* at first its parent in the search; path compression moves it up */
    union {
        uint32_t next_edge; /* during the search */
        uint32_t lowest;    /* the vertex with the lowest semidominator, from here to `ancestor` */
    };
    union {
        uint32_t first_entrance; /* until the vertex is processed */
        uint32_t semidominator;
    };
    union {
        uint32_t next_in_bucket; /* until the vertex leaves its bucket */
        uint32_t dominator;
    };
    uint32_t bucket; /* the first of the vertices that wait for this, their semidominator */
};

/* An edge into a vertex, other than the one by which the search found it. */
struct entrance {
    uint32_t from;
    uint32_t next;
};

struct search {
    const struct routes *routes;
    uint32_t *numbers; /* by object */
    struct vertex *vertices;
    uint32_t count;
    LARGE_LIST(struct entrance) entrances;
    index_list path;
};

static uint32_t add_vertex(struct search *search, uint32_t object, uint32_t parent)
{
    search->vertices[++search->count] = (struct vertex){.object = object, .ancestor = parent};
    return search->numbers[object] = search->count;
}

static void add_entrance(struct search *search, uint32_t from, uint32_t to)
{
    struct vertex *vertex = &search->vertices[to];
    /* Nothing is above the root, so a vertex that hangs from it needs no other edges. */
    if (vertex->ancestor <= 1 || vertex->ancestor == from || from == to ||
        search->entrances.at[vertex->first_entrance].from == from)
        return;
    list_push(&search->entrances, (struct entrance){from, vertex->first_entrance});
    vertex->first_entrance = search->entrances.count - 1;
}

/* Gives the next vertex to go on from: a new child, or else the parent. */
static uint32_t advance(struct search *search, uint32_t number)
{
    struct vertex *vertex = &search->vertices[number];
    struct edges edges = edges_of(search->routes->heap, vertex->object);
    while (vertex->next_edge < edges.count) {
        struct heap_name edge = edge_at(&edges, vertex->next_edge++);
        if (!reference_counts(search->routes, vertex->object, edge))
            continue;
        if (!search->numbers[edge.target])
            return add_vertex(search, edge.target, number);
        add_entrance(search, number, search->numbers[edge.target]);
    }
    return vertex->ancestor;
}

/* The root's edges are taken from the routes, which also lead to modules by their names. */
static void search_depth_first(struct search *search)
{
    const struct routes *routes = search->routes;
    const struct heap *heap = routes->heap;
    list_push(&search->entrances, (struct entrance){0});
    uint32_t root = add_vertex(search, heap->root, 0);
    for (uint32_t object = 1; object < heap->root; object++) {
        if (routes->to[object].parent != heap->root)
            continue;
        if (search->numbers[object]) {
            add_entrance(search, root, search->numbers[object]);
            continue;
        }
        for (uint32_t at = add_vertex(search, object, root); at != root;)
            at = advance(search, at);
    }
}

/* The vertices from `first_linked` on have been processed, and hang from their ancestors. */
static uint32_t lowest_above(struct search *search, uint32_t number, uint32_t first_linked)
{
    struct vertex *vertices = search->vertices;
    for (uint32_t at = number; vertices[at].ancestor >= first_linked; at = vertices[at].ancestor)
        list_push(&search->path, at);
    while (search->path.count) {
        struct vertex *vertex = &vertices[list_pop(&search->path)];
        const struct vertex *above = &vertices[vertex->ancestor];
        if (vertices[above->lowest].semidominator < vertices[vertex->lowest].semidominator)
            vertex->lowest = above->lowest;
        vertex->ancestor = above->ancestor;
    }
    return vertices[number].lowest;
}

static void empty_bucket(struct search *search, uint32_t number)
{
    struct vertex *vertices = search->vertices;
    for (uint32_t at = vertices[number].bucket, next; at; at = next) {
        next = vertices[at].next_in_bucket;
        uint32_t lowest = lowest_above(search, at, number + 1);
        vertices[at].dominator = vertices[lowest].semidominator < number ? lowest : number;
    }
}

static void find_semidominator(struct search *search, uint32_t number)
{
    struct vertex *vertices = search->vertices;
    struct vertex *vertex = &vertices[number];
    uint32_t best = vertex->ancestor;
    for (uint32_t at = vertex->first_entrance; at; at = search->entrances.at[at].next) {
        uint32_t from = search->entrances.at[at].from;
        if (from > number)
            from = vertices[lowest_above(search, from, number + 1)].semidominator;
        best = MIN(best, from);
    }
    vertex->semidominator = best;
    vertex->lowest = number;
    if (best == vertex->ancestor) {
        vertex->dominator = best;
    } else {
        vertex->next_in_bucket = vertices[best].bucket;
        vertices[best].bucket = number;
    }
}

static void find_parents(const struct routes *routes, uint32_t *parents)
{
    SCOPED_LARGE struct vertex *vertices = large_new(struct vertex, routes->count + 1ULL);
    /* The numbers are needed only by the search, so they borrow the array of the result. */
    struct search search = {.routes = routes, .numbers = parents, .vertices = vertices};
    search_depth_first(&search);
    for (uint32_t number = search.count; number > 1; number--) {
        empty_bucket(&search, number);
        find_semidominator(&search, number);
    }
    empty_bucket(&search, 1);
    parents[routes->heap->root] = 0;
    for (uint32_t number = 2; number <= search.count; number++) {
        struct vertex *vertex = &vertices[number];
        if (vertex->dominator != vertex->semidominator)
            vertex->dominator = vertices[vertex->dominator].dominator;
        parents[vertex->object] = vertices[vertex->dominator].object;
    }
    large_free(search.entrances.at);
    large_free(search.path.at);
}

struct dominators *dominators_create(const struct routes *routes)
{
    const struct heap *heap = routes->heap;
    struct dominators *dominators = g_new0(struct dominators, 1);
    dominators->routes = routes;
    dominators->parent = large_new(uint32_t, heap_size(heap));
    find_parents(routes, dominators->parent);
    dominators->retained = large_new(uint64_t, heap_size(heap));
    /* An object's dominators are on its route, and so come before it. */
    for (uint32_t i = routes->count; i-- > 1;) {
        uint32_t object = routes->order[i];
        dominators->retained[object] += heap_at(heap, object)->bytes;
        dominators->retained[dominators->parent[object]] += dominators->retained[object];
    }
    return dominators;
}

void dominators_destroy(struct dominators *dominators)
{
    large_free(dominators->parent);
    large_free(dominators->retained);
    g_free(dominators);
}
