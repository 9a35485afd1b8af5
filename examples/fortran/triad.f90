! STREAM's triad from Fortran. It reads 24 bytes per element, since a store first reads its line, and writes 8.
program triad_example
   use memtraffic
   implicit none
   integer, parameter :: n = 4000000  ! On hardware, make the arrays several times the last-level cache.
   double precision, allocatable :: a(:), b(:), c(:)
   type(memtraffic_result) :: triad

   call memtraffic_begin("set up")
   allocate (a(n), source=0d0)
   allocate (b(n), source=1d0)
   allocate (c(n), source=2d0)
   call memtraffic_end("set up")

   call memtraffic_begin("triad")
   a = b + 3*c
   call memtraffic_work(2*n)
   call memtraffic_end("triad")

   triad = memtraffic_get("triad")
   if (triad%quality == memtraffic_unavailable) then
      print '(2a)', "no figures: ", memtraffic_why(triad)
   else
      print '(a, f0.1, a, f0.1, 3a)', "per element: read ", triad%bytes_read/n, ", written ", triad%bytes_written/n, &
         " (", memtraffic_source(triad), ")"
   end if
   if (nint(a(n)) /= 7) error stop "wrong result"
end program
