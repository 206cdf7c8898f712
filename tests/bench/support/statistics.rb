# frozen_string_literal: true

module Bench
  module Statistics
    # A ratio with its 95% confidence interval.
    Ratio = Struct.new(:value, :low, :high)

    # Student's t at 97.5%, for 1 to 20 degrees of freedom. Beyond that the last is a little wide.
    STUDENT_T = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
                 2.201, 2.179, 2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093, 2.086].freeze

    module_function

    def mean(values)
      values.sum.fdiv(values.size)
    end

    def quantile(values, fraction)
      sorted = values.sort
      position = fraction * (sorted.size - 1)
      below, above = sorted.values_at(position.floor, position.ceil)
      below + ((above - below) * (position % 1))
    end

    def median(values)
      quantile(values, 0.5)
    end

    def geometric_mean(values)
      Math.exp(mean(values.map { |value| Math.log(value) }))
    end

    # Combines two or more independent measurements of a ratio.
    def ratio(values)
      logs = values.map { |value| Math.log(value) }
      centre = mean(logs)
      variance = logs.sum { |log| (log - centre)**2 } / (logs.size - 1)
      margin = STUDENT_T.fetch(logs.size - 2, STUDENT_T.last) * Math.sqrt(variance / logs.size)
      Ratio.new(*[centre, centre - margin, centre + margin].map { |log| Math.exp(log) })
    end
  end
end
