// Yosys has no delays for single-port LUT memories. For timing only, each becomes its dual-port twin, which has.
module RAM32X1S (output O, input A0, A1, A2, A3, A4, D, WCLK, WE);
  parameter INIT = 0, IS_WCLK_INVERTED = 0;
  RAM32X1D twin (.SPO(O), .D(D), .WCLK(WCLK), .WE(WE), .A0(A0), .A1(A1), .A2(A2), .A3(A3), .A4(A4));
endmodule

module RAM64X1S (output O, input A0, A1, A2, A3, A4, A5, D, WCLK, WE);
  parameter INIT = 0, IS_WCLK_INVERTED = 0;
  RAM64X1D twin (.SPO(O), .D(D), .WCLK(WCLK), .WE(WE), .A0(A0), .A1(A1), .A2(A2), .A3(A3), .A4(A4), .A5(A5));
endmodule

module RAM128X1S (output O, input A0, A1, A2, A3, A4, A5, A6, D, WCLK, WE);
  parameter INIT = 0, IS_WCLK_INVERTED = 0;
  RAM128X1D twin (.SPO(O), .D(D), .WCLK(WCLK), .WE(WE), .A({A6, A5, A4, A3, A2, A1, A0}));
endmodule

module RAM256X1S (output O, input [7:0] A, input D, WCLK, WE);
  parameter INIT = 0, IS_WCLK_INVERTED = 0;
  wire half;
  RAM128X1D twin (.SPO(half), .D(D), .WCLK(WCLK), .WE(WE), .A(A[6:0]));
  MUXF8 halves (.O(O), .I0(half), .I1(half), .S(A[7]));
endmodule
