program driver
  use field
  implicit none
  real(8), save :: a(side,side), c(side,side)
  call random_init(.true., .true.)
  call random_number(a)
  call multiply(side, a, a, c)
  print *, c(1,1), c(17,side), c(side,3)
end program driver
