! The larger or smaller of two reals is converted, or negated.
! flags: -O3
module extremes
  implicit none
contains
  subroutine bin(n, x, y, place)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n), y(n)
    integer, intent(out) :: place(n)
    integer :: i
    do i = 1, n ! fast:
      place(i) = int(max(x(i), y(i))) - int(-min(x(i), y(i)))
    end do
  end subroutine bin
end module extremes

program converted_extremes
  use extremes
  implicit none
  real(8) :: x(301), y(301)
  integer :: place(301)
  call random_init(.true., .true.)
  call random_number(x)
  call random_number(y)
  call bin(size(x), 40*x - 20, 40*y - 20, place)
  print *, place
end program converted_extremes
