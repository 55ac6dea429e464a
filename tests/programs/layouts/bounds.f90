! Arrays that count from 1, from below 0, and in two dimensions. It prints what shapes.c does.
program bounds
  type cell
    real(8) :: v(3)
    integer :: k(-1:1), grid(2, 4)
    real(8) :: w
  end type
  type(cell), save :: one

  print '(a, z0, 1x, i0)', 'cell 0x', loc(one), sizeof(one)
  call member('v', loc(one%v), sizeof(one%v))
  call member('k', loc(one%k), sizeof(one%k))
  call member('grid', loc(one%grid), sizeof(one%grid))
  call member('w', loc(one%w), sizeof(one%w))
contains
  subroutine member(name, address, size)
    character(*) :: name
    integer(8) :: address, size

    print '(2a, 2(1x, i0))', char(9), name, 8 * (address - loc(one)), 8 * size
  end subroutine
end program
