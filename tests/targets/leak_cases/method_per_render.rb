# After Rails's reports on inline templates: each render defines one more method on the view class.
class View
  def render_inline(source)
    name = :"_inline_template_#{source.object_id}"
    self.class.define_method(name) { source.sub("NAME", "visitor") } # @cause
    public_send(name)
  end
end

count = 0
loop do
  View.new.render_inline("<p>Hello, NAME. You are number #{count}.</p>")
  (puts "ready"; $stdout.flush) if (count += 1) == 20
  sleep 0.02
end
