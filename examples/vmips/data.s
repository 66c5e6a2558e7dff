; A whole program, with data of its own: y = 2.5 * x + y.
        .data
a:      .double  2.5
x:      .double  1, 2, 3, 4
y:      .double  10, 20, 30, 40

        .text
        LI       VLR,#4
        L.D      F0,a
        LV       V1,x
        MULVS.D  V1,V1,F0
        LV       V2,y
        ADDVV.D  V2,V1,V2
        SV       V2,y
