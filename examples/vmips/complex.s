# c = a * b for 300 complex numbers in single precision, with the parts in arrays of their own.
        li       $r1,0              # the offset of this strip
        li       $r2,176            # its bytes
        li       $VL,44             # 300 mod 64
strip:  lv       $v0,a_re+$r1
        lv       $v1,b_re+$r1
        mulvv.s  $v4,$v0,$v1
        lv       $v2,a_im+$r1
        mulvv.s  $v5,$v2,$v1
        lv       $v3,b_im+$r1
        mulvv.s  $v6,$v2,$v3
        subvv.s  $v4,$v4,$v6
        sv       $v4,c_re+$r1
        mulvv.s  $v7,$v0,$v3
        addvv.s  $v5,$v7,$v5
        sv       $v5,c_im+$r1
        addu     $r1,$r1,$r2
        li       $r2,256
        li       $VL,64
        blt      $r1,1200,strip
