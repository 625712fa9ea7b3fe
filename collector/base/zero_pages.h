#pragma once

namespace warplens {

// Gives back those pages of a library's .bss that hold only zeros, which is what they read as
// afterwards too. Nothing may be using the library.
void release_zero_pages(void* library);

}  // namespace warplens
