; The first 64 terms of one element of a product of 100 x 100 matrices: a row of B times a column of D.
        LI       R1,#800        ; from one row to the next
        LV       V1,Rb
        LVWS     V2,(Rd,R1)
        MULVV.D  V3,V1,V2
