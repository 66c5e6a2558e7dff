main: driver.o field.o twin.o
	$(FC) -O3 $^ -o $@

driver.o: field.mod

field.mod: field.o ;

%.o: %.f90
	$(FC) -O3 -c $<
