! Each loop's `! says:` is a part of its reason.
module reasons
  implicit none
  type particle
    real(8) :: x, v
  end type
  type box
    real(8), allocatable :: u(:,:)
  end type
contains
  subroutine subscripts(e, s, b, r, n)
    integer :: n, i
    real(8) :: e(-3:n,2:9), s(0:,:)
    type(box) :: b
    type(particle) :: r(n)
    do i = 2, n ! says: iteration i = 3 reads e(2,5), which
      e(i,5) = e(i-1,5) + 1
    end do
    do i = 2, n ! says: iteration i = 3 reads s(7,2), which
      s(7,i) = s(7,i-1) + 1
    end do
    do i = 2, n ! says: iteration i = 3 reads r(2)%x, which
      r(i)%x = r(i-1)%x + r(i)%v
    end do
    do i = 2, n ! says: iteration i = 3 reads b%u(4,2), which
      b%u(4,i) = b%u(4,i-1) * 2
    end do
  end subroutine

  subroutine jumps(a, k, n)
    integer :: n, i, k(n)
    real(8) :: a(n)
    do i = 1, n ! says: `exit` leaves
      if (a(i) < 0) exit
      a(i) = a(i) * 2
    end do
    do i = 1, n ! says: `return` leaves
      if (a(i) < 1) then
        a(i) = 0
        return
      end if
    end do
    do i = 1, n ! says: `go to` leaves
      if (a(i) < 2) goto 10
      a(i) = a(i) * 2
    end do
    k(1) = 3
10  do i = 1, n ! says: `print` statements
      print *, a(i)
    end do
    do i = 1, n ! says: which element a(k(i)) reaches
      a(k(i)) = a(k(i)) / 3
    end do
  end subroutine

  subroutine increase(a, n)
    integer :: n, i
    real(8) :: a(n)
    do i = 1, n ! says: no iteration touches
      a(i) = a(i) + 1
    end do
  end subroutine

  subroutine caller(a, b, n)
    integer :: n, t
    real(8) :: a(n), b(:)
    real(8), allocatable :: work(:)
    do t = 1, n ! says: accumulate into a(i)
      call increase(a, n)
    end do
    call increase(b, n)
    allocate(work(n))
    work = a * b ! says: no iteration touches
    do t = 2, n ! says: reads work(
      work(t) = work(t-1) / work(t)
    end do
    a(1) = work(n)
  end subroutine
end module
