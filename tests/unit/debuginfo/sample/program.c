#include <stdio.h>

int main(void)
{
    printf("%p", (void *)main);
    return 0;
}
