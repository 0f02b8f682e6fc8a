# make                     libeverspike.a, with your CC, AR and CFLAGS
# make firmware.elf        the example, for a Cortex-M4 on Arm's MPS2 board (AN386)
# make run                 that, under QEMU, with its serial port on standard input and output
# make firmware-rv32.elf   the example, for QEMU's 32-bit RISC-V board `virt`
# make firmware-host       the example, for this computer

CFLAGS ?= -O2
SOURCES = @SOURCES@
# Your own build needs these flags too.
NEEDED = -std=c11 -ffp-contract=off -fno-strict-aliasing @DEFINES@ -I. -Isrc

ARM = arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard
RV32 = riscv64-unknown-elf-gcc -march=rv32imafc -mabi=ilp32f --specs=picolibc.specs --crt0=hosted
EXAMPLE = $(CFLAGS) $(NEEDED) -ffunction-sections -fdata-sections $(SOURCES) example/main.c
HEADERS = everspike.h $(wildcard src/*.h)
EVERYTHING = $(SOURCES) $(HEADERS) $(wildcard example/*) Makefile
# What is built holds the model, so it is no more readable than model.c.
PRIVATELY = @PRIVATELY@

libeverspike.a: $(SOURCES:%.c=build/%.o)
	$(PRIVATELY) rm -f $@; $(AR) rcs $@ $^

build/%.o: %.c $(HEADERS) build/command
	$(PRIVATELY) $(CC) $(CFLAGS) $(NEEDED) -ffunction-sections -fdata-sections -c $< -o $@

# Another compiler, or other flags, must not find the objects up to date.
build/command: always
	@$(PRIVATELY) mkdir -p build/src; echo '$(CC) $(CFLAGS)' | cmp -s - $@ || echo '$(CC) $(CFLAGS)' > $@

firmware.elf: $(EVERYTHING)
	$(PRIVATELY) $(ARM) $(EXAMPLE) example/mps2.c -T example/mps2.ld -nostartfiles \
		--specs=nano.specs -Wl,--gc-sections $(LDFLAGS) -o $@

firmware-rv32.elf: $(EVERYTHING)
	$(PRIVATELY) $(RV32) $(EXAMPLE) example/virt.c -Wl,--defsym=__flash=0x80000000 \
		-Wl,--defsym=__flash_size=16M,--defsym=__ram=0x81000000,--defsym=__ram_size=16M \
		-Wl,--defsym=__stack_size=8K $(LDFLAGS) -o $@

firmware-host: $(EVERYTHING)
	$(PRIVATELY) $(CC) $(EXAMPLE) example/host.c $(LDFLAGS) -o $@

# The board's PSRAM stands in for flash, and store.bin keeps it from one run to the next.
run: firmware.elf
	@$(PRIVATELY) qemu-system-arm -M mps2-an386,memory-backend=psram -kernel $< -semihosting \
		-object memory-backend-file,id=psram,size=16M,mem-path=store.bin,share=on \
		-display none -monitor none -serial stdio

clean:
	rm -f libeverspike.a firmware.elf firmware-rv32.elf firmware-host build/command \
		$(SOURCES:%.c=build/%.o)

.PHONY: always run clean
