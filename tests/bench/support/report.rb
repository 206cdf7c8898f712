# frozen_string_literal: true

module Bench
  # Prints Markdown as results arrive, and keeps the score of limits met and missed.
  class Report
    def initialize
      @verdicts = []
    end

    def title(text)
      puts "# #{text}"
    end

    def heading(text)
      puts "\n## #{text}"
    end

    def text(paragraph)
      puts "\n#{paragraph}"
    end

    def table(header, rows)
      lines = [header, *rows].map { |row| Array.new(header.size) { |column| row[column].to_s } }
      widths = lines.transpose.map { |column| [*column.map(&:size), 3].max }
      lines.insert(1, widths.map { |width| '-' * width })
      puts
      lines.each { |line| puts "| #{line.zip(widths).map { |c, w| c.ljust(w) }.join(' | ')} |" }
    end

    # Counts a limit, and returns the word for its cell.
    def verdict(met)
      @verdicts << met
      met ? 'met' : '**missed**'
    end

    def summary
      text("Limits: #{@verdicts.count(true)} met, #{@verdicts.count(false)} missed.")
    end

    # "1/40" for a cost that is a fortieth of another.
    def fraction(cost, other)
      return 'too small to measure' unless cost.positive?

      cost * 2 <= other ? format('1/%.0f', other / cost) : format('%.2fx', cost / other)
    end

    def with_commas(number)
      number.to_s.gsub(/\B(?=(\d{3})+\z)/, ',')
    end

    def mebibytes(bytes)
      format('%.1f MiB', bytes / (1024.0**2))
    end
  end
end
