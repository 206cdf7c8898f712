require_relative 'terminal_test_case'

# For tests of `memprof top`, with tests/targets/shown.rb as the process.
class TopTestCase < TerminalTestCase
  SCRIPT = 'shown.rb'.freeze
  Row = Struct.new(:rate, :allocated, :growth, :retained, :names)
  FIGURE = /~?[-+]?[\d,.]*/

  def start_shown(**options) = start_ruby(SCRIPT, env: { 'RUBYOPT' => '--disable-gems' }, **options)

  # Returns once it shows the process.
  def open_top(pid, *options, through: [], **terminal)
    open_terminal(*through, MEMPROF, 'top', pid, '--interval', '100ms', *options, **terminal)
    await_screen(/^Process +#{pid} /, /^q quit/)
  end

  def order(target, *lines) = lines.each { assert_equal 'done', target.ask(_1) }

  def number(figure) = figure == '-' ? nil : Float(figure.delete('~,'))

  # The table on a screen that is wide enough for every column.
  def rows(screen)
    screen.scan(/^ *(#{FIGURE}) +(#{FIGURE}) +(#{FIGURE}) +(#{FIGURE})  (\S.*)$/).filter_map do |*figures, names|
      Row.new(*figures.map { number(_1) }, names.squeeze(' ')) unless figures.any?(&:empty?)
    end
  end

  def row(screen, start) = rows(screen).find { _1.names.start_with?(start) }

  def attached?(pid) = json('inspect', pid)['process']['attached']

  def state_files = Dir.glob("#{state_folder}/*")
end
