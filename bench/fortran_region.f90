subroutine fortran_region() bind(c)
   use memtraffic
   implicit none
   call memtraffic_begin("fortran")
   call memtraffic_end("fortran")
end subroutine
