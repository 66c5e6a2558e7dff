CFLAGS = -O2
LDLIBS = -lm

plate: plate.o solver.o
plate.o solver.o: solver.h

clean:
	$(RM) plate plate.o solver.o plate.dat
