/* A module with one of everything that the ELF reader looks at, small enough to mutate well. */
int imported_function(void);
extern int imported_object;

static int local_function(void)
{
    return imported_function();
}

int exported_function(void)
{
    return local_function() + imported_object;
}

__attribute__((section(".gnu_debuglink"))) const char debuglink[16] = "seed.debug\0\0CRC!";
__attribute__((section(".gnu_debugaltlink"))) const char companion_link[] = "../common\0build id";
