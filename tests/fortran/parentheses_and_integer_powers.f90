! Expressions whose value depends on Fortran's rules: protected parentheses,
! integer and real exponents, the precedence of ** and default real constants.
module arithmetic
  implicit none
contains
  subroutine compensated_rows(m, n, a, s, c)
    integer, intent(in) :: m, n
    double precision, intent(in) :: a(m,n)
    double precision, intent(inout) :: s(m), c(m)
    double precision :: y, t
    integer :: i, j
    do i = 1, m ! fast: interchange vectorize
      do j = 1, n
        y = a(i,j) - c(i)
        t = s(i) + y
        c(i) = (t - s(i)) - y
        s(i) = t
      end do
    end do
  end subroutine compensated_rows

  subroutine grouped(m, n, a, big, b)
    integer, intent(in) :: m, n
    double precision, intent(in) :: a(m,n), big
    double precision, intent(out) :: b(m,n,3)
    integer :: i, j
    do j = 1, n ! fast: parallel vectorize
      do i = 1, m
        b(i,j,1) = (a(i,j) + big) - big
        b(i,j,2) = a(i,j)*(a(i,j)*(a(i,j)/3d0)) + (big - big)
        b(i,j,3) = 0.1*a(i,j) + (i/j)*a(i,j) + (1/2)*big + 1.0/3
      end do
    end do
  end subroutine grouped

  subroutine powers(m, n, k, a, b)
    integer, intent(in) :: m, n, k
    double precision, intent(in) :: a(m,n)
    double precision, intent(out) :: b(m,n,8)
    integer :: i, j
    do j = 1, n
      do i = 1, m
        b(i,j,1) = -a(i,j)**2
        b(i,j,2) = a(i,j)**7
        b(i,j,3) = a(i,j)**(-3)
        b(i,j,4) = a(i,j)**k
        b(i,j,5) = a(i,j)**2**3
        b(i,j,6) = a(i,j)**(mod(i + j, 13) - 6)
        b(i,j,7) = (-1)**(i + j)*a(i,j) + 2**(mod(i, 5) - 2) + abs(a(i,j))**(1/3)
        b(i,j,8) = real(a(i,j))**5
      end do
    end do
  end subroutine powers
end module arithmetic

program parentheses_and_integer_powers
  use arithmetic
  implicit none
  integer, parameter :: m = 311, n = 290
  double precision, allocatable :: a(:,:), b(:,:,:)
  double precision :: s(m), c(m)
  integer :: i, j, k
  allocate (a(m,n), b(m,n,8))
  do j = 1, n
    do i = 1, m
      a(i,j) = (mod(131*i + 71*j, 1999) - 999.5d0)/317d0
    end do
  end do
  s = 1d9
  c = 0
  call compensated_rows(m, n, a, s, c)
  call show('sums', s)
  call show('corrections', c)
  call grouped(m, n, a, 6755399441055744d0, b)
  do i = 1, 3
    call show('grouped', [b(:,:,i)])
  end do
  do k = -11, 11, 11
    call powers(m, n, k, a, b)
    do i = 1, 8
      call show('powers', [b(:,:,i)])
    end do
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
end program parentheses_and_integer_powers
