/* One read-execute segment whose addresses are its file offsets: the file is the image. */
PHDRS { image PT_LOAD FILEHDR PHDRS FLAGS(5); }

SECTIONS {
  . = SIZEOF_HEADERS;
  .directory 0x200 : { KEEP(*(.directory)) } :image
  .text : { *(.text .text.*) }
  .rodata : { *(.rodata .rodata.*) }
  .eh_frame_hdr : { HIDDEN(unwind_table = .); *(.eh_frame_hdr) }
  .eh_frame : { KEEP(*(.eh_frame)) }
  .rela.dyn : { *(.rela.*) }
  .data : { *(.data .data.* .bss .bss.*) }
  /DISCARD/ : { *(.note.*) *(.comment) }
}

ASSERT(SIZEOF(.rela.dyn) == 0, "the runtime is loaded without relocation")
ASSERT(SIZEOF(.data) == 0, "the runtime's data belongs in layout::State")
