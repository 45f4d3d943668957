; `sincos` returns the sine and leaves the cosine in the register of its argument. The constraint
; string says so: two results, and an input that is tied to result 1.
target triple = "nvptx64-nvidia-cuda"

; The angle is not needed again, so the tie costs no copy.
define float @angle_dies(float %angle) {
  %both = call { float, float } asm "sin.approx.f32 $0, $2; cos.approx.f32 $1, $2;", "=f,=f,1"(float %angle)
  %sine = extractvalue { float, float } %both, 0
  %cosine = extractvalue { float, float } %both, 1
  %product = fmul float %sine, %cosine
  ret float %product
}

; The angle is needed afterwards, so one copy must stay.
define float @angle_lives(float %angle) {
  %both = call { float, float } asm "sin.approx.f32 $0, $2; cos.approx.f32 $1, $2;", "=f,=f,1"(float %angle)
  %sine = extractvalue { float, float } %both, 0
  %cosine = extractvalue { float, float } %both, 1
  %product = fmul float %sine, %cosine
  %sum = fadd float %product, %angle
  ret float %sum
}
