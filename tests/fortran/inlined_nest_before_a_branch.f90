! A nest that gfortran has inlined, and after it a branch that holds another nest.
! flags: -O3
module inlined
  implicit none
contains
  subroutine damp(values, extra)
    real(8), intent(inout) :: values(:,:)
    real(8), intent(in), optional :: extra
    integer :: row, column
    do column = 1, size(values, 2) ! fast:
      do row = 1, size(values, 1)
        values(row,column) = values(row,column)/2
      end do
    end do
    if (present(extra)) values(1,1) = extra
  end subroutine damp

  subroutine kernel(n, m, step, ld, a, b)
    integer, intent(in) :: n, m, step, ld
    real(8), intent(inout) :: a(ld,ld)
    real(8), intent(in) :: b(ld,ld)
    integer :: i, j
    call damp(a(1:n, 1:m))
    if (step > 0) then
      do j = 1, m ! fast:
        do i = 1, n
          select case (step)
          case (1)
            a(i,j) = a(i,j) + b(i,j)
          case (2)
            a(i,j) = a(i,j) - b(i,j)
          end select
        end do
      end do
    end if
  end subroutine kernel
end module inlined

program inlined_nest_before_a_branch
  use inlined
  implicit none
  real(8) :: a(40,40), b(40,40)
  integer :: step
  call random_init(.true., .true.)
  call random_number(a)
  call random_number(b)
  do step = 0, 3
    call kernel(37 - step, 33 + step, step, 40, a, b)
    print *, a
  end do
end program inlined_nest_before_a_branch
