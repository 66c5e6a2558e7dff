program both
  use field
  use iso_c_binding, only: c_double, c_int
  implicit none
  interface
    subroutine twice(n, a, c) bind(c)
      import :: c_double, c_int
      integer(c_int), value :: n
      real(c_double), intent(in) :: a(n,n)
      real(c_double), intent(inout) :: c(n,n)
    end subroutine twice
  end interface
  real(8), save :: a(side,side), c(side,side)
  call random_init(.true., .true.)
  call random_number(a)
  call multiply(side, a, a, c)
  call twice(side, a, c)
  print *, c(1,1), c(17,side), c(side,3)
end program both
