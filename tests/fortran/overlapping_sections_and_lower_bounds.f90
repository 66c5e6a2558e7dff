! Array assignments whose two sides overlap, arrays whose lower bounds are not
! one, and strided or reversed sections passed as actual arguments.
module sections
  implicit none
  type :: sample
    double precision :: level, error
    integer :: tag
  end type sample
contains
  ! Each right-hand side is read whole before anything is stored.
  subroutine shift(n, a, steps)
    integer, intent(in) :: n, steps
    double precision, intent(inout) :: a(-n:n, 0:n)
    integer :: t, j
    do t = 1, steps
      a(-n+1:n-1, 1:n) = 0.25d0*(a(-n:n-2, 1:n) + a(-n+2:n, 1:n)) + 0.5d0*a(-n+1:n-1, 0:n-1)
      do j = 0, n
        a(:,j) = 0.125d0*a(:,j) + a(n:-n:-1, j)
        a(:,j) = a(:,j)/a(0,j) ! fast: vectorize
      end do
      a(0:n,:) = a(0:n,:) + transpose(a(0:n,:))
    end do
  end subroutine shift

  subroutine from_one(x, y)
    double precision, intent(in) :: x(:,:)
    double precision, intent(inout) :: y(0:, -2:)
    integer :: i, j
    do j = lbound(y, 2), ubound(y, 2) ! fast: parallel vectorize
      do i = lbound(y, 1), ubound(y, 1)
        y(i,j) = 0.5d0*y(i,j) + x(i+1,j+3) + 1d-3*(i - j)
      end do
    end do
  end subroutine from_one

  subroutine own_bounds(x)
    double precision, allocatable, intent(inout) :: x(:,:)
    integer :: i, j
    do j = lbound(x, 2), ubound(x, 2) ! fast: parallel vectorize
      do i = lbound(x, 1), ubound(x, 1)
        x(i,j) = x(i,j) + 1d-3*(i/3 + mod(i, 5))*j
      end do
    end do
  end subroutine own_bounds

  subroutine packed(m, n, x)
    integer, intent(in) :: m, n
    double precision, intent(inout) :: x(m,n)
    integer :: i, j
    do j = 1, n ! fast: parallel vectorize
      do i = 1, m
        x(i,j) = x(i,j)*0.5d0 + i - j
      end do
    end do
  end subroutine packed
end module sections

program overlapping_sections_and_lower_bounds
  use sections
  implicit none
  integer, parameter :: n = 300
  double precision, allocatable :: a(:,:), b(:,:)
  type(sample), allocatable :: s(:,:)
  integer :: i, j
  allocate (a(-n:n, 0:n), s(n,n))
  do j = 0, n
    do i = -n, n
      a(i,j) = 1 + modulo(29*i + 53*j, 211)/100d0
    end do
  end do
  b = a
  s = sample(1d0, 2d0, 3)
  call shift(n, a, 3)
  call show('shift', [a])
  call from_one(b, a)
  call show('whole', [a])
  call from_one(b(n:1:-1, n:1:-1), a(-n:n-1:2, 1:n))
  call show('strided', [a])
  call from_one(a(-n:n-1:2, :), a(-n+1:n:2, :))
  call show('interleaved', [a])
  call from_one(b(1:n, 1:n), s%error)
  call show('component', [s%level, s%error, dble(s%tag)])
  call from_one(b(5:4, :), a(5:4, :))
  call own_bounds(a)
  call show('own bounds', [a])
  call packed(n + 1, n/3 + 1, a(n:-n:-2, ::3))
  call show('packed', [a])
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
end program overlapping_sections_and_lower_bounds
