! x**n has gfortran's bits for every constant n that it turns into products, and for the first beyond those.
module powers
  implicit none
contains
  subroutine single_negative(n, x, y)
    integer, intent(in) :: n
    real(4), intent(in) :: x(n)
    real(4), intent(inout) :: y(-32:33, n)
    integer :: i
    do i = 1, n ! fast:
      y(-32,i) = x(i)**(-32); y(-31,i) = x(i)**(-31); y(-30,i) = x(i)**(-30); y(-29,i) = x(i)**(-29)
      y(-28,i) = x(i)**(-28); y(-27,i) = x(i)**(-27); y(-26,i) = x(i)**(-26); y(-25,i) = x(i)**(-25)
      y(-24,i) = x(i)**(-24); y(-23,i) = x(i)**(-23); y(-22,i) = x(i)**(-22); y(-21,i) = x(i)**(-21)
      y(-20,i) = x(i)**(-20); y(-19,i) = x(i)**(-19); y(-18,i) = x(i)**(-18); y(-17,i) = x(i)**(-17)
      y(-16,i) = x(i)**(-16); y(-15,i) = x(i)**(-15); y(-14,i) = x(i)**(-14); y(-13,i) = x(i)**(-13)
      y(-12,i) = x(i)**(-12); y(-11,i) = x(i)**(-11); y(-10,i) = x(i)**(-10); y(-9,i) = x(i)**(-9)
      y(-8,i) = x(i)**(-8); y(-7,i) = x(i)**(-7); y(-6,i) = x(i)**(-6); y(-5,i) = x(i)**(-5)
      y(-4,i) = x(i)**(-4); y(-3,i) = x(i)**(-3); y(-2,i) = x(i)**(-2); y(-1,i) = x(i)**(-1)
    end do
  end subroutine single_negative

  subroutine single_positive(n, x, y)
    integer, intent(in) :: n
    real(4), intent(in) :: x(n)
    real(4), intent(inout) :: y(-32:33, n)
    integer :: i
    do i = 1, n ! fast:
      y(0,i) = x(i)**0; y(1,i) = x(i)**1; y(2,i) = x(i)**2; y(3,i) = x(i)**3
      y(4,i) = x(i)**4; y(5,i) = x(i)**5; y(6,i) = x(i)**6; y(7,i) = x(i)**7
      y(8,i) = x(i)**8; y(9,i) = x(i)**9; y(10,i) = x(i)**10; y(11,i) = x(i)**11
      y(12,i) = x(i)**12; y(13,i) = x(i)**13; y(14,i) = x(i)**14; y(15,i) = x(i)**15
      y(16,i) = x(i)**16; y(17,i) = x(i)**17; y(18,i) = x(i)**18; y(19,i) = x(i)**19
      y(20,i) = x(i)**20; y(21,i) = x(i)**21; y(22,i) = x(i)**22; y(23,i) = x(i)**23
      y(24,i) = x(i)**24; y(25,i) = x(i)**25; y(26,i) = x(i)**26; y(27,i) = x(i)**27
      y(28,i) = x(i)**28; y(29,i) = x(i)**29; y(30,i) = x(i)**30; y(31,i) = x(i)**31
      y(32,i) = x(i)**32
    end do
    do i = 1, n ! left: **
      y(33,i) = x(i)**33
    end do
  end subroutine single_positive

  subroutine double_negative(n, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(inout) :: y(-32:33, n)
    integer :: i
    do i = 1, n ! fast:
      y(-32,i) = x(i)**(-32); y(-31,i) = x(i)**(-31); y(-30,i) = x(i)**(-30); y(-29,i) = x(i)**(-29)
      y(-28,i) = x(i)**(-28); y(-27,i) = x(i)**(-27); y(-26,i) = x(i)**(-26); y(-25,i) = x(i)**(-25)
      y(-24,i) = x(i)**(-24); y(-23,i) = x(i)**(-23); y(-22,i) = x(i)**(-22); y(-21,i) = x(i)**(-21)
      y(-20,i) = x(i)**(-20); y(-19,i) = x(i)**(-19); y(-18,i) = x(i)**(-18); y(-17,i) = x(i)**(-17)
      y(-16,i) = x(i)**(-16); y(-15,i) = x(i)**(-15); y(-14,i) = x(i)**(-14); y(-13,i) = x(i)**(-13)
      y(-12,i) = x(i)**(-12); y(-11,i) = x(i)**(-11); y(-10,i) = x(i)**(-10); y(-9,i) = x(i)**(-9)
      y(-8,i) = x(i)**(-8); y(-7,i) = x(i)**(-7); y(-6,i) = x(i)**(-6); y(-5,i) = x(i)**(-5)
      y(-4,i) = x(i)**(-4); y(-3,i) = x(i)**(-3); y(-2,i) = x(i)**(-2); y(-1,i) = x(i)**(-1)
    end do
  end subroutine double_negative

  subroutine double_positive(n, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(inout) :: y(-32:33, n)
    integer :: i
    do i = 1, n ! fast:
      y(0,i) = x(i)**0; y(1,i) = x(i)**1; y(2,i) = x(i)**2; y(3,i) = x(i)**3
      y(4,i) = x(i)**4; y(5,i) = x(i)**5; y(6,i) = x(i)**6; y(7,i) = x(i)**7
      y(8,i) = x(i)**8; y(9,i) = x(i)**9; y(10,i) = x(i)**10; y(11,i) = x(i)**11
      y(12,i) = x(i)**12; y(13,i) = x(i)**13; y(14,i) = x(i)**14; y(15,i) = x(i)**15
      y(16,i) = x(i)**16; y(17,i) = x(i)**17; y(18,i) = x(i)**18; y(19,i) = x(i)**19
      y(20,i) = x(i)**20; y(21,i) = x(i)**21; y(22,i) = x(i)**22; y(23,i) = x(i)**23
      y(24,i) = x(i)**24; y(25,i) = x(i)**25; y(26,i) = x(i)**26; y(27,i) = x(i)**27
      y(28,i) = x(i)**28; y(29,i) = x(i)**29; y(30,i) = x(i)**30; y(31,i) = x(i)**31
      y(32,i) = x(i)**32
    end do
    do i = 1, n ! left: **
      y(33,i) = x(i)**33
    end do
  end subroutine double_positive
end module powers

program every_integer_power
  use powers
  implicit none
  integer, parameter :: n = 67
  real(8) :: x(n), double(-32:33, n)
  real(4) :: single(-32:33, n)
  integer :: i
  x = [((-1)**i*(0.6d0 + i/71d0), i = 1, n)]
  call single_negative(n, real(x), single)
  call single_positive(n, real(x), single)
  call double_negative(n, x, double)
  call double_positive(n, x, double)
  print '(z0)', single, double
end program every_integer_power
