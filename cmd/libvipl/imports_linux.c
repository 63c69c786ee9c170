/*
 * Binds the library's calls of glibc to glibc.
 *
 * The dynamic linker prefers a program's definition of a name to glibc's. So if
 * the program had an unrelated function called sem_wait or pause, the library and
 * Go's runtime would call that. This file corrects the library's global offset
 * table as it loads. It reads the symbol tables itself and imports no function by
 * name, since dlsym and strcmp could be the program's too.
 */

#define _GNU_SOURCE
#include <link.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#define VERSION_INDEX(versym) ((versym) & 0x7fff)
#define ADVANCE(pointer, bytes) ((const void *)((const char *)(pointer) + (bytes)))

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static int equal(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a == *b;
}

static uintptr_t dynamic_value(const struct link_map *object, Elf64_Sxword tag)
{
	for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The dynamic linker adds the load address to some of these entries, and not to others. */
static const void *dynamic_table(const struct link_map *object, Elf64_Sxword tag)
{
	uintptr_t address = dynamic_value(object, tag);

	return (const void *)(address && address < object->l_addr ? address + object->l_addr : address);
}

/* Symbol versions, such as GLIBC_2.34, are compared by the hashes of their names. */
static int defines_version(const struct link_map *object, size_t symbol, Elf64_Word version)
{
	const Elf64_Versym *indexes = dynamic_table(object, DT_VERSYM);

	for (const Elf64_Verdef *v = dynamic_table(object, DT_VERDEF); v; v = v->vd_next ? ADVANCE(v, v->vd_next) : NULL)
		if (v->vd_ndx == VERSION_INDEX(indexes[symbol]))
			return v->vd_hash == version;
	return 0;
}

/* Returns the version of a symbol that an object imports, or 0 if it has none. */
static Elf64_Word needed_version(const struct link_map *object, size_t symbol)
{
	const Elf64_Versym *indexes = dynamic_table(object, DT_VERSYM);

	for (const Elf64_Verneed *file = dynamic_table(object, DT_VERNEED); file; file = file->vn_next ? ADVANCE(file, file->vn_next) : NULL)
		for (const Elf64_Vernaux *v = ADVANCE(file, file->vn_aux); v; v = v->vna_next ? ADVANCE(v, v->vna_next) : NULL)
			if (v->vna_other == VERSION_INDEX(indexes[symbol]))
				return v->vna_hash;
	return 0;
}

/* Looks a function up in an object's GNU hash table. Returns 0 if it is not there. */
static uintptr_t find_in(const struct link_map *object, const char *name, Elf64_Word version)
{
	const struct {
		uint32_t buckets, first_symbol, bloom_words, bloom_shift;
		uint64_t bloom[];
	} *table = dynamic_table(object, DT_GNU_HASH);
	const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
	const char *names = dynamic_table(object, DT_STRTAB);
	const uint32_t *buckets, *chains;
	uint32_t hash = 5381;

	if (!table)
		return 0;
	buckets = (const uint32_t *)(table->bloom + table->bloom_words);
	chains = buckets + table->buckets;
	for (const char *c = name; *c; c++)
		hash = hash * 33 + (unsigned char)*c;
	/* The lowest bit marks the end of a chain. */
	for (uint32_t i = buckets[hash % table->buckets]; i; i = chains[i - table->first_symbol] & 1 ? 0 : i + 1)
		if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && equal(names + symbols[i].st_name, name) && defines_version(object, i, version))
			return object->l_addr + symbols[i].st_value;
	return 0;
}

/* Returns glibc's definition of an imported function. A program's own has no version of glibc's. */
static uintptr_t find_import(const struct link_map *library, size_t symbol, const char *name)
{
	Elf64_Word version = needed_version(library, symbol);
	uintptr_t address = 0;

	for (const struct link_map *object = _r_debug.r_map; object && !address; object = object->l_next)
		address = find_in(object, name, version);
	return address;
}

typedef void visitor(uintptr_t *slot, const char *name, uintptr_t address);

/* Visits each slot that holds a function of glibc's, with the address that it should hold. */
static void visit_imports(const struct link_map *library, visitor *visit)
{
	const Elf64_Sxword tags[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
	const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
	const char *names = dynamic_table(library, DT_STRTAB);

	for (int i = 0; i < 2; i++) {
		const Elf64_Rela *relocation = dynamic_table(library, tags[i][0]);

		for (size_t left = dynamic_value(library, tags[i][1]) / sizeof *relocation; left > 0; left--, relocation++) {
			size_t symbol = ELF64_R_SYM(relocation->r_info);
			const char *name = names + symbols[symbol].st_name;
			uintptr_t address = symbol ? find_import(library, symbol, name) : 0;

			if (address)
				visit((uintptr_t *)(library->l_addr + relocation->r_offset), name, address);
		}
	}
}

static int (*glibc_mprotect)(void *start, size_t length, int protection);
static int (*glibc_getpagesize)(void);

/* The library imports these two for its stacks. */
static void note_tools(uintptr_t *slot, const char *name, uintptr_t address)
{
	(void)slot;
	if (equal(name, "mprotect"))
		glibc_mprotect = (__typeof__(glibc_mprotect))address;
	if (equal(name, "getpagesize"))
		glibc_getpagesize = (__typeof__(glibc_getpagesize))address;
}

/* A program may replace the allocator on purpose, and glibc itself then uses the replacement. */
static void rebind(uintptr_t *slot, const char *name, uintptr_t address)
{
	if (!equal(name, "malloc") && !equal(name, "free"))
		*slot = address;
}

/* Changes the pages that the dynamic linker made read-only after it had relocated them. */
static int protect_relro(const struct link_map *library, int protection)
{
	const Elf64_Phdr *segments = ADVANCE(&__ehdr_start, __ehdr_start.e_phoff);
	uintptr_t page_mask = -(uintptr_t)glibc_getpagesize();

	for (int i = 0; i < __ehdr_start.e_phnum; i++) {
		uintptr_t start = library->l_addr + segments[i].p_vaddr, end = start + segments[i].p_memsz;

		if (segments[i].p_type == PT_GNU_RELRO)
			return glibc_mprotect((void *)(start & page_mask), (end & page_mask) - (start & page_mask), protection);
	}
	return 0;
}

/* The priority puts this before the constructor of Go's runtime. */
__attribute__((constructor(101))) static void bind_imports(void)
{
	const struct link_map *library = _r_debug.r_map;

	while (library && library->l_ld != _DYNAMIC)
		library = library->l_next;
	if (!library) /* dlmopen has loaded it apart from the program */
		return;
	visit_imports(library, note_tools);
	if (glibc_mprotect && glibc_getpagesize && protect_relro(library, PROT_READ | PROT_WRITE) == 0) {
		visit_imports(library, rebind);
		protect_relro(library, PROT_READ);
	}
}
