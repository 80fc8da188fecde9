# SPDX-License-Identifier: GPL-2.0-only OR MIT
%YAML 1.2
---
$id: http://devicetree.org/schemas/npu/apple,ane.yaml#
$schema: http://devicetree.org/meta-schemas/core.yaml#

title: Apple Neural Engine

maintainers:
  - The ane project <ane@example.invalid>

description:
  A fixed-function accelerator for neural networks. It reaches memory through
  three DARTs, which must share one page table. On the M1 family the host drives
  its task manager. On the M2 family the host starts firmware on its coprocessor.

properties:
  compatible:
    enum:
      - apple,t6000-ane
      - apple,t6020-ane
      - apple,t6021-ane
      - apple,t6022-ane
      - apple,t8103-ane
      - apple,t8112-ane

  reg:
    minItems: 1
    items:
      - description:
          The task manager's window on the M1 family, and the whole aperture on
          the M2 family
      - description: The power-state words, which are only read
      - description: The block that holds the power gate
      - description: The fuses that give the chip's revision

  reg-names:
    minItems: 1
    items:
      - const: engine
      - const: pmgr
      - const: set
      - const: fuse

  interrupts:
    maxItems: 1

  interrupt-names:
    const: ane

  iommus:
    items:
      - description: Tasks, and the firmware's own accesses
      - description: Bulk reads
      - description: Bulk writes

  power-domains:
    description: Every domain that a job needs, in the order of power-on.
    minItems: 5
    maxItems: 8

required:
  - compatible
  - reg
  - reg-names
  - interrupts
  - interrupt-names
  - iommus
  - power-domains

allOf:
  - if:
      properties:
        compatible:
          enum:
            - apple,t6000-ane
            - apple,t8103-ane
    then:
      properties:
        reg:
          maxItems: 1
        reg-names:
          maxItems: 1
        power-domains:
          maxItems: 5

  - if:
      properties:
        compatible:
          enum:
            - apple,t6020-ane
            - apple,t6021-ane
            - apple,t6022-ane
    then:
      properties:
        reg:
          minItems: 3
          maxItems: 3
        reg-names:
          minItems: 3
          maxItems: 3
        power-domains:
          minItems: 8

  - if:
      properties:
        compatible:
          const: apple,t8112-ane
    then:
      properties:
        reg:
          minItems: 4
        reg-names:
          minItems: 4
        power-domains:
          minItems: 7
          maxItems: 7

additionalProperties: false

examples:
  - |
    #include <dt-bindings/interrupt-controller/apple-aic.h>

    soc {
        #address-cells = <2>;
        #size-cells = <2>;

        ane@26bc04000 {
            compatible = "apple,t8103-ane";
            reg = <0x2 0x6bc04000 0x0 0x24000>;
            reg-names = "engine";
            interrupts = <AIC_IRQ 416 IRQ_TYPE_LEVEL_HIGH>;
            interrupt-names = "ane";
            iommus = <&ane_dart0 0>, <&ane_dart1 0>, <&ane_dart2 0>;
            power-domains = <&ps_ane_set1>, <&ps_ane_set2>, <&ps_ane_set3>,
                            <&ps_ane_set4>, <&ps_ane_set5>;
        };
    };
