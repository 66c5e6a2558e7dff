! The classic examples of dependence.
subroutine gcd(x)
  real(8) :: x(1000)
  do i = 1, 100
    x(2*i+3) = x(2*i) + 50
  end do
end
subroutine countdown(x, s)
  real(8) :: x(1000), s
  do i = 1000, 1, -1
    x(i) = x(i) + s
  end do
end
subroutine two_recurrences(a, b, c)
  real(8) :: a(0:100), b(0:100), c(0:100)
  do i = 0, 99
    a(i+1) = a(i) + c(i)
    b(i+1) = b(i) + a(i+1)
  end do
end
subroutine no_cycle(a, b, c, d)
  real(8) :: a(100), b(101), c(100), d(100)
  do i = 1, 100
    a(i) = a(i) + b(i)
    b(i+1) = c(i) + d(i)
  end do
end
subroutine renaming(x, y, z, c)
  real(8) :: x(100), y(100), z(100), c
  do i = 1, 100
    y(i) = x(i) / c
    x(i) = x(i) + c
    z(i) = y(i) + c
    y(i) = c - y(i)
  end do
end
function dot(x, y) result(s)
  real(8) :: x(10000), y(10000), s
  s = 0
  do i = 10000, 1, -1
    s = s + x(i)*y(i)
  end do
end
subroutine wavefront(a, n, m)
  real(8) :: a(n,m)
  do i = 2, n - 1
    do j = 2, m - 1
      a(i,j) = a(i-1,j) + a(i,j-1) & ! before
        + a(i+1,j) + a(i,j+1)
    end do
  end do
end
