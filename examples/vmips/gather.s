; A[K[i]] += C[M[i]], with byte offsets in K and M. It is right only if K repeats none.
        LV       Vk,Rk
        LV       Vm,Rm
        LVI      Va,(Ra+Vk)
        LVI      Vc,(Rc+Vm)
        ADDVV.D  Va,Va,Vc
        SVI      (Ra+Vk),Va
