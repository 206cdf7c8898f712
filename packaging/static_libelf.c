/*
 * The archive of libelf 0.192, as in Debian 13, calls these two and lacks them. They set up and
 * free a tree that only elf_getdata_rawchunk() fills. memprof never calls that, and could not link
 * if it did.
 */
void eu_search_tree_init(void *tree);
void eu_search_tree_fini(void *tree, void (*free_node)(void *));

__attribute__((weak)) void eu_search_tree_init(void *tree)
{
    (void)tree;
}

__attribute__((weak)) void eu_search_tree_fini(void *tree, void (*free_node)(void *))
{
    (void)tree;
    (void)free_node;
}
