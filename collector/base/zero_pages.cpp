#include "base/zero_pages.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

namespace warplens {
namespace {

struct Search {
  link_map* library = nullptr;
  uintptr_t start = 0, end = 0;
};

int find_bss(dl_phdr_info* object, size_t, void* data) {
  Search& search = *static_cast<Search*>(data);
  if (object->dlpi_addr != search.library->l_addr) return 0;
  for (const ElfW(Phdr)* segment = object->dlpi_phdr;
       segment < object->dlpi_phdr + object->dlpi_phnum; ++segment) {
    if (segment->p_type != PT_LOAD || segment->p_memsz <= segment->p_filesz) continue;
    search.start = object->dlpi_addr + segment->p_vaddr + segment->p_filesz;
    search.end = object->dlpi_addr + segment->p_vaddr + segment->p_memsz;
  }
  return 1;
}

}  // namespace

void release_zero_pages(void* library) {
  Search search;
  if (dlinfo(library, RTLD_DI_LINKMAP, &search.library)) return;
  dl_iterate_phdr(find_bss, &search);
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  // Its first page is shared with the file's data, and would go back to what the file has.
  auto* at = reinterpret_cast<char*>((search.start + page - 1) & -page);
  auto* end = reinterpret_cast<char*>(search.end & -page);
  for (; at < end; at += page) {
    char* first = at;
    while (at < end && !*at && !std::memcmp(at, at + 1, page - 1)) at += page;
    if (at > first) madvise(first, at - first, MADV_DONTNEED);
  }
}

}  // namespace warplens
