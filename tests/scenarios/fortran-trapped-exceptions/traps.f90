program traps
  use field
  implicit none
  real(8), save :: a(side,side), c(side,side)
  call random_init(.true., .true.)
  call random_number(a)
  a(::3,:) = 0
  where (a > 0) c = 1/a
  call multiply(side, a, a, c)
  print *, c(1,1), c(17,side)
  flush (6)
  a(side,side) = huge(a)
  call multiply(side, a, a, c)
  print *, 'not reached', c(side,side)
end program traps
