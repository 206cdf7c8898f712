/* A plugin with names as C++ and both schemes of Rust mangle them. */
#include <cstdlib>

#define APART __attribute__((noipa))

static void *volatile latest;

namespace store {
template <typename T> struct Pool {
    APART void grow(size_t count)
    {
        latest = new T[count]; /* @new */
    }
};
} // namespace store

APART void legacy(size_t size) __asm__("_ZN5cache5Table6insert17h0123456789abcdefE");
APART void modern(size_t size) __asm__("_RNvNtCs1234_5cache5table4fill");

void legacy(size_t size)
{
    store::Pool<char>().grow(size);
    latest = nullptr;
}

void modern(size_t size)
{
    legacy(size);
    latest = nullptr;
}

extern "C" void plugin(size_t size)
{
    modern(size);
    latest = nullptr;
}
