/* The facts of this CPU that code outside arch/ may use. The agent includes it, so it needs no
 * libc. */
#pragma once

#define PAGE_BYTES 4096U
/* Of an address in user space. The bits above are free for tags. */
#define ADDRESS_BITS 47
