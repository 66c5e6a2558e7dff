! DO variables read after their loops, loops that run no iteration, and bounds
! and steps that the body changes after the trip count is fixed.
module sweeps
  implicit none
contains
  subroutine smooth(m, n, step, a, b, i, j, last)
    integer, intent(in) :: m, n, step
    double precision, intent(in) :: a(:,:)
    double precision, intent(inout) :: b(:,:), last
    integer, intent(inout) :: i, j
    do j = 2, n ! fast:
      do i = 2, m, step
        last = 0.5d0*(a(i-1,j) + a(i,j-1))
        b(i,j) = b(i,j) + sqrt(last)
      end do
    end do
  end subroutine smooth

  ! The last columns have no rows, and the row loop counts down.
  subroutine triangle(n, a, b, after)
    integer, intent(in) :: n
    double precision, intent(in) :: a(:,:)
    double precision, intent(inout) :: b(:,:)
    integer, intent(out) :: after(2)
    integer :: i, j
    do j = 1, n ! fast: parallel
      do i = n - 5, j, -3
        b(i,j) = b(i,j)*0.5d0 + a(j,i)
      end do
    end do
    after = [i, j]
  end subroutine triangle

  subroutine shrinking(n, step, a, b)
    integer, intent(inout) :: n, step
    double precision, intent(in) :: a(:,:)
    double precision, intent(inout) :: b(:,:)
    integer :: i, j
    do j = 1, n, step ! fast: vectorize
      do i = 1, n
        b(i,j) = b(i,j) + a(i,j)*step
      end do
      n = n - 1
      step = step + 1
    end do
  end subroutine shrinking

  subroutine until_large(a, limit, b, i, j)
    double precision, intent(in) :: a(:,:), limit
    double precision, intent(inout) :: b(:,:)
    integer, intent(out) :: i, j
    columns: do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        if (a(i,j) > limit) exit columns
        b(i,j) = b(i,j) - a(i,j)**2
      end do
    end do columns
  end subroutine until_large
end module sweeps

program do_variable_after_and_zero_trip
  use sweeps
  implicit none
  integer, parameter :: top = 500
  integer, parameter :: shapes(3,7) = reshape([500,500,1, 500,499,7, 1,500,1, 500,1,1, 1,500,4, -3,-3,2, 500,500,-1], [3,7])
  double precision, allocatable :: a(:,:), b(:,:)
  double precision :: last
  integer :: i, j, k, n, step, after(2)
  allocate (a(top,top), b(top,top))
  do j = 1, top
    do i = 1, top
      a(i,j) = 1 + mod(31*i + 17*j, 101)/7d0
    end do
  end do
  b = 0
  do k = 1, size(shapes, 2)
    i = -77
    j = -88
    last = -1
    call smooth(shapes(1,k), shapes(2,k), shapes(3,k), a, b, i, j, last)
    print *, i, j, last
    call show('smooth', [b])
  end do
  call triangle(top, a, b, after)
  print *, after
  call show('triangle', [b])
  n = top
  step = 2
  call shrinking(n, step, a, b)
  print *, n, step
  call show('shrinking', [b])
  a(123,321) = 1000
  do k = 1, 2
    call until_large(a, 600d0*k, b, i, j)
    print *, i, j
    call show('until_large', [b])
  end do
contains
  subroutine show(label, values)
    character(len=*), intent(in) :: label
    double precision, intent(in) :: values(:)
    integer(8), parameter :: prime = 1000000000039_8
    integer(8) :: hash
    integer :: at
    hash = 0
    do at = 1, size(values)
      hash = modulo(hash*48271 + modulo(transfer(values(at), hash), prime), prime)
    end do
    write (*, '(a,1x,i0,1x,i0)') label, size(values), hash
  end subroutine show
end program do_variable_after_and_zero_trip
