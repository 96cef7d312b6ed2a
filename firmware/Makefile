# `make` builds the sketch for an UNO with Debian's gcc-avr, avr-libc and arduino-core-avr.
# `make upload PORT=/dev/ttyACM0` flashes it with avrdude. `make native` builds it for the simulated bench.

BUILD ?= build
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
PORT ?= /dev/ttyACM0

CORE = $(ARDUINO)/cores/arduino
WIRE = $(ARDUINO)/libraries/Wire/src
SKETCH = $(wildcard gimbal/*)
WARNINGS = -Wall -Wextra -Werror
AVR_FLAGS = -mmcu=atmega328p -Os -ffunction-sections -fdata-sections -DF_CPU=16000000L -DARDUINO=10819 \
	-DARDUINO_AVR_UNO -DARDUINO_ARCH_AVR $(addprefix -I,$(CORE) $(WIRE) $(ARDUINO)/variants/standard)
AVR_CXX_FLAGS = $(AVR_FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics
LIBRARY = $(addprefix $(BUILD)/,$(addsuffix .o,main abi hooks wiring wiring_digital Print Stream \
	HardwareSerial HardwareSerial0 Wire twi))

vpath %.c $(CORE) $(WIRE)/utility
vpath %.cpp $(CORE) $(WIRE)

.PHONY: all native upload clean
all: $(BUILD)/gimbal.hex
native: $(BUILD)/board.so

$(BUILD)/gimbal.hex: $(BUILD)/gimbal.o $(LIBRARY)
	avr-gcc $(AVR_FLAGS) -Wl,--gc-sections $^ -lm -o $(BUILD)/gimbal.elf
	avr-objcopy -O ihex -j .text -j .data $(BUILD)/gimbal.elf $@
	avr-size --format=avr --mcu=atmega328p $(BUILD)/gimbal.elf

$(BUILD)/gimbal.o: $(SKETCH) | $(BUILD)
	avr-g++ $(AVR_CXX_FLAGS) $(WARNINGS) -x c++ -c gimbal/gimbal.ino -o $@

$(BUILD)/%.o: %.c | $(BUILD)
	avr-gcc $(AVR_FLAGS) -std=gnu11 -w -c $< -o $@

$(BUILD)/%.o: %.cpp | $(BUILD)
	avr-g++ $(AVR_CXX_FLAGS) -c $< -o $@

$(BUILD)/board.so: $(SKETCH) $(wildcard native/*) | $(BUILD)
	$(CXX) -std=c++17 -O1 $(WARNINGS) -shared -fPIC -Inative native/board.cpp -o $@

$(BUILD):
	mkdir -p $@

upload: $(BUILD)/gimbal.hex
	avrdude -p atmega328p -c arduino -P $(PORT) -b 115200 -D -U flash:w:$<:i

clean:
	rm -f $(addprefix $(BUILD)/,*.o gimbal.elf gimbal.hex board.so)
