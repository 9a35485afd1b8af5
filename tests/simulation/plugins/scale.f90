subroutine scale_array(data, n) bind(c, name="scale")
    use, intrinsic :: iso_c_binding
    integer(c_int), value :: n
    real(c_double), intent(inout) :: data(n)
    data = 3 * data
end subroutine
