/* For each line of input, allocates 1,000 objects and prints the total so far. */
#include <stdio.h>

#include "vm.h"

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (getchar() != EOF) {
        allocate_in_vm(100);
        set_line(3);
        for (int i = 0; i < 300; i++)
            rb_newobj();
        set_line(4);
        for (int i = 0; i < 400; i++)
            rb_newobj();
        printf("%lu\n", objects_allocated());
    }
    return 0;
}
